"""The properties of ad explanations and data explanations (Andreou et al. 2018)."""

"""Bias amplification, and its reduction by corpus-level constraints (Zhao et al. 2017)."""

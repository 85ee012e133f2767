"""The representation ratio of Speicher et al. (2018), which every targeting audit reports."""

"""Undo amplification, by Lagrangian relaxation of constraints on the whole corpus (Zhao et al. 2017)."""

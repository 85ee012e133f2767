"""Quantitative Input Influence (Datta, Sen and Zick 2016)."""

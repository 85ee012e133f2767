"""Rates of decisions and of errors, group by group."""

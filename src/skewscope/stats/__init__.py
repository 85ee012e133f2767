"""Intervals, tests and corrections, each written once. They take arrays and know nothing of audits."""

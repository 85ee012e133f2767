"""Test campaigns for an audit of explanations."""

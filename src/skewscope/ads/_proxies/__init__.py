"""The attributes, and combinations of them, that stand in for a group."""

"""Files, as people have them, to tidy tables."""

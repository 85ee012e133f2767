"""A label for each distinct post."""

"""Impressions, posts, sources and viewers, from tables and captures, as tidy tables."""

"""How much of what a feed shows: an outcome and a weight for each impression, and a named unit."""

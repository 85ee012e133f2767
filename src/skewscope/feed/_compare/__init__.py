"""Whether two groups of viewers, or two periods, got different feeds."""

"""People in a table: their groups, their attributes, SQL predicates over them, and ratios between groups."""

THRESHOLD = 1.25  # the four-fifths rule of US employment law, as a ratio
MIN_CELL = 10  # the smallest count that health and statistics offices commonly publish

"""The posts that are worth a person's time."""

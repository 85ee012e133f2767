"""What drives a ranking, learned from which posts reach the top."""

"""A simulated ad platform."""

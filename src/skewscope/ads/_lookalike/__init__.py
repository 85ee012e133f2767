"""Look-alike audiences."""

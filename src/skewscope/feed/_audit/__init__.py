"""`feed audit`: which sources a feed boosts or buries."""

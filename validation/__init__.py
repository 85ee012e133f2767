"""Each statistic against its outside witness, and each interval in a seeded simulation."""

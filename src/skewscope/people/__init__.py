"""People as an advertiser can select them: their groups, their attributes, and SQL predicates."""

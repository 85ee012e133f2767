"""The files that ad platforms give to advertisers, researchers and users, as tidy tables."""

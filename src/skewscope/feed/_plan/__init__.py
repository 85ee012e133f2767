"""How many accounts, days and snapshots a study takes."""

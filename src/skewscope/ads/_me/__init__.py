"""One person's archive: who targets them, and by what."""

"""What a platform's profile page shows, and what it leaves out."""

"""What a newest-first feed would have shown at the same moments."""

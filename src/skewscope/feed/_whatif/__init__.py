"""What another rule would have shown."""

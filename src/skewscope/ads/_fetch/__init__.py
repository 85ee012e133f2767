"""Downloads from Meta's Ad Library API."""

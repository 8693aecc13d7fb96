"""What a time budget runs first, and what it leaves out."""

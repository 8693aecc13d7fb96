"""What each column holds, and how it becomes numbers."""

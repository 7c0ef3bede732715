"""The next trial: its size, length, cost and arm shares."""

"""What each row says about each arm."""

"""The border between rows and statistics: plain sums that add up, and can be stored."""

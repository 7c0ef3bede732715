"""From replicates to tables, verdicts and text."""

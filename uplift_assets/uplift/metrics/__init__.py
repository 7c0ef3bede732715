"""From totals to every metric and curve."""

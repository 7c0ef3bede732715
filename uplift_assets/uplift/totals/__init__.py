"""From rows to totals: two queries, a pass to choose cuts and fit μ, and a pass to sum."""

"""Each chart, as a series of variants: what the reader chose, and the figure for it."""

"""For notebooks and training loops: one number from arrays, a scorer, and out-of-fold predictions."""

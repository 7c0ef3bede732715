"""Arrays in, arrays out. Replicates lie along the last axis, and replicate 0 is the estimate."""

"""Files and frames to validated rows."""

"""Whether a trial can be trusted. Each file here defines one `CHECK`, and is found by being here."""

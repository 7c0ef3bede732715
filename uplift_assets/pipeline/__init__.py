"""Running a study through Dagster, and the store that it fills."""

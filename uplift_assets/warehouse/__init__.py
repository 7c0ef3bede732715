"""DuckDB, the SQL files that it runs, and the share of the machine that it may use."""

"""The steps put together, and the objects that users hold."""

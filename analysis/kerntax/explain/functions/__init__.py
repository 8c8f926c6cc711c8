"""Which functions take the time, and in which ones it changed."""

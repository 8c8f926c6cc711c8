"""The suites that come with kerntax, and the scripts that they run."""

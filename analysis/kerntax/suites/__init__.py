"""The suites that ship with kerntax. Their recordings name these modules in commands."""

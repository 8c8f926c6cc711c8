"""Whatever takes many recordings: series of boots, and suites."""

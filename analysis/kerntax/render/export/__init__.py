"""Recordings for other tools: timelines for Perfetto, and tables as CSV or Parquet."""

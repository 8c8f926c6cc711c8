"""One reader for each format of timing file."""

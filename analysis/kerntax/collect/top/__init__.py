"""The live counters behind `kerntax top`."""

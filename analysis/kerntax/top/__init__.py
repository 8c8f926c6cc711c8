"""`kerntax top`: live counts, priced by a calibration."""

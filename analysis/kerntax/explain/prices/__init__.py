"""What one probe, kernel entry or switch costs, from the calibration loops."""

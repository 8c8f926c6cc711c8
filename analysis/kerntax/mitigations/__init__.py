"""What each mitigation is, whether it is in force, and the modes that switch it."""

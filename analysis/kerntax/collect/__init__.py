"""Make measurements: run the recorder, BCC or the live counters, here or in a guest."""

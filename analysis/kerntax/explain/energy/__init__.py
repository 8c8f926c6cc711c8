"""The energy of bare runs, from RAPL or from an external meter's log."""

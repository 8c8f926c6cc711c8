"""From recordings to results: where the time went, and why one mode took more of it."""

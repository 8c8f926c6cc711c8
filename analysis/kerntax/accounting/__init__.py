"""From the ledger to where the time went, and to why one mode took more of it."""

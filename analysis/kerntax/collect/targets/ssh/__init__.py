"""A host: another machine, reached through the system's OpenSSH."""

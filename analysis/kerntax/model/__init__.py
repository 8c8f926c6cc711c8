"""The words that every layer shares: states, mitigations, modes, units, notices and errors."""

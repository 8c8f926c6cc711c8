"""Which mitigations are in force on a machine, and how two machines differ in them."""

"""QEMU guests, as a target: any kernel with any arguments, on this machine's files."""

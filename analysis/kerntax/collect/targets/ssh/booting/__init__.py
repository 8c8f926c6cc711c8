"""Boot a host once into a kernel and a mode, and put it back as it was."""

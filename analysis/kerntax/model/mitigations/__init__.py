"""What each mitigation is, and how the kernel and a task report it."""

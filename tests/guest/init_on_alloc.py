"""Two boots that differ in one known way: one clears each page that the kernel allocates."""

CLEARS_PAGES = "clear_page"
# tmpfs fills whole pages from the writer's buffer, so only init_on_alloc makes it clear them.
_WRITING = "dd", "if=/dev/zero", "of=/dev/shm/pages", "bs=64k", "count=150", "status=none"


def comparing_arguments(kernel, *options):
    """For `kerntax run`."""
    modes = "--mode=unset=init_on_alloc=0", "--mode=cleared=init_on_alloc=1"
    return "--kernel", kernel.image, *modes, *options, "--", *_WRITING

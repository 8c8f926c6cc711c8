/*
 * Runs for a fixed time, and says how many operations it did. Each one faults in a page and adds a
 * known energy to a powercap counter. Under SSBD it does both twice, as a cost of known size.
 *
 * With `nap`, it is a rival instead, which wakes often enough to preempt on a busy machine too.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define MICROJOULES_A_PAGE 500
#define PAGE_BYTES 4096

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int touch_a_page(void)
{
	volatile char *page =
		mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return -1;
	*page = 1;
	return munmap((void *)page, PAGE_BYTES);
}

static int add_energy(const char *path, long microjoules)
{
	char text[32] = "";
	int fd = open(path, O_RDWR), length;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return -1;
	length = snprintf(text, sizeof(text), "%ld\n", atol(text) + microjoules);
	return pwrite(fd, text, length, 0) == length ? close(fd) : -1;
}

int main(int argc, char **argv)
{
	int state = prctl(PR_GET_SPECULATION_CTRL, PR_SPEC_STORE_BYPASS, 0, 0, 0);
	long pages = state > 0 && state & (PR_SPEC_DISABLE | PR_SPEC_FORCE_DISABLE) ? 2 : 1;
	long end_ns, operations = 0;

	while (argc == 2 && !strcmp(argv[1], "nap"))
		usleep(200);
	if (argc != 3) {
		fprintf(stderr, "usage: %s MILLISECONDS ENERGY_UJ_FILE | nap\n", argv[0]);
		return 2;
	}
	end_ns = now_ns() + atol(argv[1]) * 1000000;
	do {
		for (long page = 0; page < pages; page++)
			if (touch_a_page())
				return 1;
		operations++;
	} while (now_ns() < end_ns);
	printf("did %ld operations\n", operations);
	return add_energy(argv[2], operations * pages * MICROJOULES_A_PAGE) ? 1 : 0;
}

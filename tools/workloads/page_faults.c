/* Write to fresh pages: one minor fault each. */
#include "workload.h"

#define PAGES_AT_ONCE 1024

int main(int argc, char **argv)
{
	for (long left = number_argument(argc, argv, 1, "FAULTS"); left > 0;
	     left -= PAGES_AT_ONCE) {
		volatile char *pages = fresh_pages(PAGES_AT_ONCE);

		for (long page = 0; page < PAGES_AT_ONCE && page < left; page++)
			pages[page * PAGE] = 1;
		must(munmap((char *)pages, PAGES_AT_ONCE * PAGE));
	}
	return 0;
}

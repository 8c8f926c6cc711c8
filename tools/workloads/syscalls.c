/* Null syscalls, with a pass over a working set between them. */
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define USAGE "CALLS [PAGES]"

int main(int argc, char **argv)
{
	long calls = number_argument(argc, argv, 1, USAGE);
	long pages = argc > 2 ? number_argument(argc, argv, 2, USAGE) : 0;
	volatile char *working_set = fresh_pages(pages + 1);

	while (calls--) {
		for (long page = 0; page < pages; page++)
			working_set[page * PAGE + (page * 64 & (PAGE - 1))]++;
		syscall(SYS_getppid);
	}
	return 0;
}

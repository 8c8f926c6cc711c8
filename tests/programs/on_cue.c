/* on_cue CALLS FAULTS [NAME]: for each byte on standard input, cause so many events and answer. */
#include <sys/prctl.h>

#include "actions.h"

#define USAGE "CALLS FAULTS [NAME]"

int main(int argc, char **argv)
{
	long calls = number_argument(argc, argv, 1, USAGE);
	long faults = number_argument(argc, argv, 2, USAGE);
	char cue = '.';

	if (argc > 3)
		must(prctl(PR_SET_NAME, argv[3]));
	/* Once unannounced, so that the code's own pages are in before anybody counts. */
	null_syscalls(1);
	touch_fresh_pages(1);
	while (must(write(STDOUT_FILENO, &cue, 1)) && must(read(STDIN_FILENO, &cue, 1))) {
		null_syscalls(calls);
		touch_fresh_pages(faults);
	}
	return 0;
}

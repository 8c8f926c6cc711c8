/* Turns SSBD `on` or `off` for itself, or does `nothing`. With a second argument, it then waits. */
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	if (strcmp(argv[1], "nothing") &&
	    prctl(PR_SET_SPECULATION_CTRL, PR_SPEC_STORE_BYPASS,
		  strcmp(argv[1], "on") ? PR_SPEC_ENABLE : PR_SPEC_DISABLE, 0, 0)) {
		perror("prctl");
		return 1;
	}
	if (argc > 2) {
		/* The file says that it is ready. */
		if (!fopen(argv[2], "w"))
			return 1;
		pause();
	}
	return 0;
}

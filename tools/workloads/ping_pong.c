/* Two processes pass a byte back and forth through pipes: on one CPU, two switches a round trip. */
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

int main(int argc, char **argv)
{
	long round_trips = number_argument(argc, argv, 1, "ROUND_TRIPS");
	int there[2], back[2], status;
	char token = 0;

	must(pipe(there));
	must(pipe(back));
	if (!must(fork())) {
		while (round_trips--) {
			must(read(there[0], &token, 1));
			must(write(back[1], &token, 1));
		}
		return 0;
	}
	while (round_trips--) {
		must(write(there[1], &token, 1));
		must(read(back[0], &token, 1));
	}
	must(wait(&status));
	return !!status;
}

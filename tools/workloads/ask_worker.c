/* The client of worker.h: find out whether the worker is ready, or have it work and wait. */
#include "worker.h"

int main(int argc, char **argv)
{
	int worker = must(socket(AF_UNIX, SOCK_STREAM, 0));
	char reply[4096] = "";

	if (argc != 2 || (strcmp(argv[1], "ready") && strcmp(argv[1], "work")))
		errx(2, "usage: %s ready|work", argv[0]);
	must(connect(worker, &worker_address, sizeof(worker_address)));
	if (!strcmp(argv[1], "ready"))
		return 0;
	must(write(worker, &(char){ WORK }, 1));
	if (!must(recv(worker, reply, sizeof(reply) - 1, MSG_WAITALL)))
		errx(1, "the worker ended without a reply");
	if (strcmp(reply, DONE))
		errx(1, "%s", reply);
	return 0;
}

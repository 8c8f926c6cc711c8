/* Set and get one key on a memcached on loopback, one request at a time. 0 requests: only connect.
 */
#include <arpa/inet.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

#define USAGE "PORT REQUESTS"

static void ask(int server, const char *request, const char *expected)
{
	size_t received = 0, length = strlen(expected);
	char reply[64];

	must(write(server, request, strlen(request)));
	while (received < length) {
		long got = must(read(server, reply + received, length - received));

		if (!got)
			errx(1, "the server hung up");
		received += got;
	}
	if (memcmp(reply, expected, length))
		errx(1, "unexpected reply: %.*s", (int)length, reply);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(number_argument(argc, argv, 1, USAGE)),
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	long requests = number_argument(argc, argv, 2, USAGE);
	int server = must(socket(AF_INET, SOCK_STREAM, 0));

	must(connect(server, &address, sizeof(address)));
	for (long i = 0; i < requests; i++) {
		if (i % 2)
			ask(server, "get key\r\n", "VALUE key 0 5\r\nvalue\r\nEND\r\n");
		else
			ask(server, "set key 0 0 5\r\nvalue\r\n", "STORED\r\n");
	}
	return 0;
}

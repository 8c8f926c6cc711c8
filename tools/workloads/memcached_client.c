/*
 * Requests to a memcached on loopback, one at a time, with every reply checked. Without an
 * operation it sets and gets one key; with 0 requests it only connects. An operation uses a key of
 * its own for each request, and `fill` stores those that get, replace, append, prepend and delete
 * expect to find.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <unistd.h>

#include "workload.h"

#define USAGE "PORT REQUESTS [fill|get|set|add|replace|append|prepend|delete]"
#define VALUE "0123456789abcdef0123456789abcdef"
#define DATA " 0 0 32\r\n" VALUE "\r\n"
#define LONGEST 128 /* request or reply */

/* Formats, which take the key's number. */
static const struct operation {
	const char *name, *request, *reply;
} operations[] = {
	{ "get", "get old%ld\r\n", "VALUE old%ld 0 32\r\n" VALUE "\r\nEND\r\n" },
	{ "set", "set new%ld" DATA, "STORED\r\n" },
	{ "add", "add new%ld" DATA, "STORED\r\n" },
	{ "replace", "replace old%ld" DATA, "STORED\r\n" },
	{ "append", "append old%ld" DATA, "STORED\r\n" },
	{ "prepend", "prepend old%ld" DATA, "STORED\r\n" },
	{ "delete", "delete old%ld\r\n", "DELETED\r\n" },
};

static void ask(int server, const char *request, const char *expected)
{
	size_t received = 0, length = strlen(expected);
	char reply[LONGEST];

	must(write(server, request, strlen(request)));
	while (received < length) {
		long got = must(read(server, reply + received, length - received));

		if (!got)
			errx(1, "the server hung up");
		received += got;
		/* At once: a refusal may be shorter than the reply that we wait for. */
		if (memcmp(reply, expected, received))
			errx(1, "unexpected reply to %.*s: %.*s", (int)strcspn(request, "\r"),
			     request, (int)received, reply);
	}
}

static void set_and_get(int server, long requests)
{
	for (long i = 0; i < requests; i++) {
		if (i % 2)
			ask(server, "get key\r\n", "VALUE key 0 5\r\nvalue\r\nEND\r\n");
		else
			ask(server, "set key 0 0 5\r\nvalue\r\n", "STORED\r\n");
	}
}

/* Without waiting for replies, but for one at the end that shows the server has caught up. */
static void fill(int server, long keys)
{
	FILE *stream = fdopen(server, "w");

	if (!stream)
		err(1, "fdopen");
	for (long key = 0; key < keys; key++)
		must(fprintf(stream, "set old%ld 0 0 32 noreply\r\n" VALUE "\r\n", key));
	must(fprintf(stream, "get absent\r\n"));
	must(fflush(stream));
	ask(server, "", "END\r\n");
}

static void operate(int server, long requests, const struct operation *operation)
{
	char request[LONGEST], reply[LONGEST];

	for (long key = 0; key < requests; key++) {
		snprintf(request, sizeof(request), operation->request, key);
		snprintf(reply, sizeof(reply), operation->reply, key);
		ask(server, request, reply);
	}
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(number_argument(argc, argv, 1, USAGE)),
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	long requests = number_argument(argc, argv, 2, USAGE);
	int server = must(socket(AF_INET, SOCK_STREAM, 0));

	must(connect(server, &address, sizeof(address)));
	if (argc == 3)
		set_and_get(server, requests);
	else if (!strcmp(argv[3], "fill"))
		fill(server, requests);
	else
		operate(server, requests, named_argument(argc, argv, 3, operations, USAGE));
	return 0;
}

/* unruly_ticks ACTION AMOUNT: mark three good ticks, then misuse a tick buffer or the socket. */
#include <fcntl.h>
#include <netinet/in.h>

#include "actions.h"
#include "kerntax.h"

struct buffer {
	int fds[2];
	uint32_t capacity;
	volatile struct kerntax_log_header *header;
	volatile struct kerntax_entry *entries;
};

static int connected(void)
{
	const char *name = getenv(KERNTAX_SOCKET_VARIABLE);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int connection = must(socket(AF_UNIX, SOCK_STREAM, 0));

	strcpy(address.sun_path + 1, name);
	must(connect(connection, (struct sockaddr *)&address,
		     offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name)));
	return connection;
}

static struct buffer new_buffer(void)
{
	struct kerntax_greeting greeting;
	struct buffer buffer;

	must(kerntax_receive_(connected(), &greeting, buffer.fds) - 1);
	buffer.capacity = greeting.capacity;
	buffer.header = (void *)must(mmap(NULL, kerntax_log_bytes_(buffer.capacity), PROT_WRITE,
					  MAP_SHARED, buffer.fds[1], 0));
	buffer.entries = (volatile void *)(buffer.header + 1);
	return buffer;
}

static void reconnect(long times)
{
	while (times--) {
		int connection = connected();
		char greeting[sizeof(struct kerntax_greeting)];

		must(read(connection, greeting, sizeof(greeting)));
		close(connection);
	}
}

/* The recorder empties the buffers after 64 answers at the latest. */
static void have_it_read(void)
{
	reconnect(65);
}

static uint64_t random_word(void)
{
	return (uint64_t)mrand48() << 32 ^ mrand48();
}

static void fill(struct buffer *buffer, uint64_t (*time_ns)(void))
{
	uint64_t first = buffer->header->claimed;

	for (uint64_t number = first; number < first + buffer->capacity; number++)
		buffer->entries[number % buffer->capacity] =
			(struct kerntax_entry){ time_ns(), time_ns(), 0, number + 1 };
	buffer->header->claimed = first + buffer->capacity;
}

/* Entries in good order, so that their times are looked at, and then bytes in none. */
static void garbage(long rounds)
{
	struct buffer buffer = new_buffer();

	while (rounds--) {
		fill(&buffer, random_word);
		have_it_read();
	}
	for (size_t i = 0; i < kerntax_log_bytes_(buffer.capacity); i++)
		((volatile char *)buffer.header)[i] = mrand48();
}

static uint64_t long_ago(void)
{
	return 1;
}

static void flood(long ticks)
{
	struct buffer buffer = new_buffer();

	for (; ticks > 0; ticks -= buffer.capacity) {
		fill(&buffer, long_ago);
		have_it_read();
	}
}

static void race(long milliseconds)
{
	struct buffer buffer = new_buffer();
	uint32_t *boundary = (void *)must(mmap(NULL, 4, PROT_WRITE, MAP_SHARED, buffer.fds[0], 0));
	long end_ns = clock_ns(CLOCK_MONOTONIC) + milliseconds * MILLISECOND;

	for (uint64_t number = 0; clock_ns(CLOCK_MONOTONIC) < end_ns; number += random_word() % 3) {
		buffer.entries[number % buffer.capacity] =
			(struct kerntax_entry){ 1, random_word() >> number % 64, 0, number + 1 };
		buffer.header->claimed = number % 5 ? number : random_word() >> number % 64;
		*boundary = number;
	}
}

static void resize(long unused)
{
	struct buffer buffer = new_buffer();

	for (int i = 0; i < 2; i++) {
		if (!ftruncate(buffer.fds[i], 0) || !ftruncate(buffer.fds[i], 1L << 40))
			errx(1, "descriptor %d could be resized", i);
	}
	must(fallocate(buffer.fds[1], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 1 << 20));
	have_it_read();
}

/* Its last close waits for an hour, because its peer, which is ours too, never reads. */
static int lingering_socket(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	int listener = must(socket(AF_INET, SOCK_STREAM, 0));
	int sender = must(socket(AF_INET, SOCK_STREAM, 0));
	socklen_t bytes = sizeof(address);
	static char filling[1 << 16];

	must(bind(listener, (struct sockaddr *)&address, bytes));
	must(getsockname(listener, (struct sockaddr *)&address, &bytes));
	must(listen(listener, 1));
	must(connect(sender, (struct sockaddr *)&address, bytes));
	while (send(sender, filling, sizeof(filling), MSG_DONTWAIT) > 0)
		;
	must(setsockopt(sender, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 3600 },
			sizeof(struct linger)));
	return sender;
}

/* False if the recorder had hung up already. */
static int send_descriptor(int connection, int fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(fd))];
	} control = { .header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = &(struct iovec){ "nonsense", 8 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	memcpy(control.bytes + CMSG_LEN(0), &fd, sizeof(fd));
	return sendmsg(connection, &message, MSG_NOSIGNAL) > 0;
}

/* A few connections ahead of ours keep the recorder busy until we have let go of the socket. */
static void descriptors(long count)
{
	while (count) {
		int fd = lingering_socket(), connection;

		for (int i = 0; i < 4; i++)
			close(connected());
		connection = connected();
		if (send_descriptor(connection, fd))
			count--;
		else
			must(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){},
					sizeof(struct linger)));
		close(fd);
		close(connection);
	}
	have_it_read();
}

static void chatter(long count)
{
	while (count) {
		int connection = connected();

		count -= send_descriptor(connection, STDIN_FILENO);
		close(connection);
	}
	have_it_read();
}

static const struct action actions[] = {
	{ "garbage", garbage },	    { "flood", flood },
	{ "race", race },	    { "resize", resize },
	{ "reconnect", reconnect }, { "descriptors", descriptors },
	{ "chatter", chatter },	    {},
};

int main(int argc, char **argv)
{
	for (int i = 0; i < 3; i++) {
		kerntax_tick_begin();
		kerntax_tick_end();
	}
	chosen(actions, argc, argv)->run(number_argument(argc, argv, 2, "ACTION AMOUNT"));
	return 0;
}

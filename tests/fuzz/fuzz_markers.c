/* The input is a series of writes to a tick buffer, with the recorder reading in between. */
#include "kerntax.h"
#include "surroundings.h"
#include "workload/markers.h"

enum step {
	TICK,
	CLAIM,
	SCRIBBLE,
	READ,
	STEP_COUNT
};

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	markers_init(&(struct options){ .tick.type = TICK_MARKER, .user.uid = getuid() }, -1);
	return 0;
}

/* As kerntax.h does, but with the recorder's answer made in the same thread. */
static struct kerntax_log_header *ask_for_log(uint32_t *capacity)
{
	auto_close int connection = check(socket(AF_UNIX, SOCK_STREAM, 0), "make a socket");
	struct sockaddr_un address;
	socklen_t bytes = sizeof(address);
	struct kerntax_greeting greeting;
	void *log;
	int fds[2];

	check(getsockname(markers_poll_fd(), (struct sockaddr *)&address, &bytes), "find it");
	check(connect(connection, (struct sockaddr *)&address, bytes), "connect");
	markers_consume(true);
	check(kerntax_receive_(connection, &greeting, fds) - 1, "get a log");
	*capacity = greeting.capacity;
	log = mmap(NULL, kerntax_log_bytes_(*capacity), PROT_WRITE, MAP_SHARED, fds[1], 0);
	close(fds[0]);
	close(fds[1]);
	return log;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct input input = { bytes, size };
	uint32_t capacity;
	struct kerntax_log_header *log = ask_for_log(&capacity);

	while (input.size) {
		struct kerntax_entry *entry =
			(struct kerntax_entry *)(log + 1) + log->claimed % capacity;
		size_t at;

		switch (take(&input, 1) % STEP_COUNT) {
		case TICK:
			entry->start_ns = take(&input, 1 + take(&input, 1) % 8);
			entry->end_ns = take(&input, 1 + take(&input, 1) % 8);
			entry->sequence = ++log->claimed;
			break;
		case CLAIM:
			log->claimed += take(&input, 1 + take(&input, 1) % 8);
			break;
		case SCRIBBLE:
			at = take(&input, 1 + take(&input, 1) % 3) % kerntax_log_bytes_(capacity);
			((uint8_t *)log)[at] = take(&input, 1);
			break;
		default:
			markers_consume(true);
		}
	}
	markers_consume(true);
	markers_close_logs(NULL);
	munmap(log, kerntax_log_bytes_(capacity));
	return 0;
}

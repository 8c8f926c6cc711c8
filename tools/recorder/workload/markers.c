/* The workload can write anything into its log, so nothing read there is used as an address. */
#include "workload/markers.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/messages.h"
#include "kerntax.h"
#include "store/format.h"
#include "store/run_line.h"
#include "store/store.h"

#define LOG_ENTRIES 65536
#define MAX_LOGS 4096
/* A process has one for each copy of the markers in it, and for each program that it has been. */
#define MAX_LOGS_OF_A_PROCESS 64
#define MAX_TICKS_OF_A_RUN 20000000
#define MAX_PARKED 256
/* Then the logs, the probes' rings and the deadline have their turn. */
#define MAX_ANSWERS_IN_A_ROW 64

struct log {
	pid_t pid;
	struct kerntax_log_header *header;
	uint64_t taken;
};

static uint32_t *boundary;
static int boundary_fd;
static int listener = -1;
static uid_t workload_uid;
static struct log logs[MAX_LOGS];
static size_t log_count;
static uint64_t kept_ticks;
static uint32_t lost_ticks;

static void lose(uint64_t ticks)
{
	lost_ticks = ticks < UINT32_MAX - lost_ticks ? lost_ticks + ticks : UINT32_MAX;
}

/* Sealed, so that the workload cannot shrink it under our mapping. */
static int shared_memory(size_t bytes)
{
	int fd = check(memfd_create("kerntax-ticks", MFD_CLOEXEC | MFD_ALLOW_SEALING),
		       "make shared memory");

	check(ftruncate(fd, bytes), "size shared memory");
	check(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), "seal memory");
	return fd;
}

static void *map_shared(int fd, size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);

	check(memory == MAP_FAILED ? -1 : 0, "map shared memory");
	return memory;
}

static void listen_for_markers(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	auto_free char *name = NULL;
	unsigned long long salt;

	check(getrandom(&salt, sizeof(salt), GRND_INSECURE), "get a random number");
	name = text_of("kerntax-%d-%016llx", getpid(), salt);
	strcpy(address.sun_path + 1, name);
	listener = check(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
			 "make the markers' socket");
	check(bind(listener, (struct sockaddr *)&address,
		   offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name)),
	      "name the markers' socket");
	check(listen(listener, SOMAXCONN), "listen for markers");
	check(setenv(KERNTAX_SOCKET_VARIABLE, name, 1), "set " KERNTAX_SOCKET_VARIABLE);
}

void markers_init(const struct options *o, int probes_fd)
{
	boundary_fd = probes_fd >= 0 ? probes_fd : shared_memory(sizeof(*boundary));
	boundary = map_shared(boundary_fd, sizeof(*boundary));
	workload_uid = o->user.uid;
	if (o->tick.type == TICK_MARKER)
		listen_for_markers();
	else
		unsetenv(KERNTAX_SOCKET_VARIABLE);
}

int64_t mark_boundary(void)
{
	int64_t time_ns;

	__atomic_fetch_add(boundary, 1, __ATOMIC_SEQ_CST);
	time_ns = now_ns();
	__atomic_fetch_add(boundary, 1, __ATOMIC_SEQ_CST);
	return time_ns;
}

int markers_poll_fd(void)
{
	return listener;
}

static void greet(int connection, int log_fd)
{
	struct kerntax_greeting greeting = { KERNTAX_PROTOCOL, LOG_ENTRIES };
	int fds[] = { boundary_fd, log_fd };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(fds))];
	} control = { .header = { CMSG_LEN(sizeof(fds)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = &(struct iovec){ &greeting, sizeof(greeting) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	memcpy(control.bytes + CMSG_LEN(0), fds, sizeof(fds));
	if (sendmsg(connection, &message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 && errno != EPIPE)
		lose(1);
}

static bool has_room_for(pid_t pid)
{
	size_t its_own = 0;

	for (size_t i = 0; i < log_count; i++)
		its_own += logs[i].pid == pid;
	return log_count < MAX_LOGS && its_own < MAX_LOGS_OF_A_PROCESS;
}

static void serve(int connection)
{
	auto_close int log_fd = -1;
	socklen_t bytes = sizeof(struct ucred);
	struct ucred peer;

	/* A workload that runs as root may give its workers any user. */
	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) ||
	    (workload_uid && peer.uid && peer.uid != workload_uid))
		return;
	if (!has_room_for(peer.pid)) {
		lose(1);
		return;
	}
	log_fd = shared_memory(kerntax_log_bytes_(LOG_ENTRIES));
	logs[log_count++] =
		(struct log){ peer.pid, map_shared(log_fd, kerntax_log_bytes_(LOG_ENTRIES)), 0 };
	greet(connection, log_fd);
}

/*
 * The markers send nothing. What others send may carry a descriptor whose closing waits for as long
 * as they like, such as a socket with SO_LINGER. That stays open until we exit, which never waits.
 */
static void hang_up(int connection)
{
	static int parked;
	int unread = 0;

	if (shutdown(connection, SHUT_RDWR) || ioctl(connection, FIONREAD, &unread) || !unread)
		close(connection);
	else if (++parked > MAX_PARKED)
		fail(FAILED, "something keeps writing to " KERNTAX_SOCKET_VARIABLE
			     ", which only answers: see docs/reference/markers.md");
}

/* One that ends in the future would make the reader refuse the whole recording. */
static bool is_possible(const struct tick_row *row)
{
	static int64_t latest_ns;

	if (row->end_ns > latest_ns)
		latest_ns = now_ns();
	return row->start_ns > 0 && row->start_ns <= row->end_ns && row->end_ns <= latest_ns;
}

static void take_entries(struct log *log, bool keep)
{
	struct kerntax_entry *entries = (struct kerntax_entry *)(log->header + 1);

	for (int i = 0; i < LOG_ENTRIES; i++, log->taken++) {
		struct kerntax_entry *entry = &entries[log->taken % LOG_ENTRIES];
		uint32_t sequence = __atomic_load_n(&entry->sequence, __ATOMIC_ACQUIRE);
		struct tick_row row = { entry->start_ns, entry->end_ns, 0, entry->tid };
		uint64_t claimed = __atomic_load_n(&log->header->claimed, __ATOMIC_SEQ_CST);

		if (claimed <= log->taken)
			return;
		if (claimed - log->taken > LOG_ENTRIES) {
			/* The writer has lapped us. Skip well ahead of it. */
			lose(claimed - log->taken - LOG_ENTRIES / 2);
			log->taken = claimed - LOG_ENTRIES / 2 - 1;
		} else if (sequence != (uint32_t)(log->taken + 1)) {
			return;
		} else if (!is_possible(&row) || kept_ticks == MAX_TICKS_OF_A_RUN) {
			lose(1);
		} else if (keep) {
			kept_ticks++;
			store_append(STREAM_TICKS, &row);
		}
	}
}

static void close_log(struct log *log)
{
	uint64_t claimed = __atomic_load_n(&log->header->claimed, __ATOMIC_SEQ_CST);

	lose(claimed > log->taken ? claimed - log->taken : 0);
	munmap(log->header, kerntax_log_bytes_(LOG_ENTRIES));
	*log = logs[--log_count];
}

void markers_consume(bool keep)
{
	for (size_t i = log_count; i--;) {
		bool gone = kill(logs[i].pid, 0) && errno == ESRCH;

		take_entries(&logs[i], keep);
		if (gone)
			close_log(&logs[i]);
	}
	for (int i = 0; listener >= 0 && i < MAX_ANSWERS_IN_A_ROW; i++) {
		int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		if (connection < 0)
			break;
		serve(connection);
		hang_up(connection);
	}
}

void markers_close_logs(json_t *lost)
{
	while (log_count)
		close_log(&logs[0]);
	add_loss(lost, "ticks", lost_ticks);
	lost_ticks = kept_ticks = 0;
}

#include "symbols/jit_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/messages.h"
#include "symbols/demangling.h"

#define MAX_MAP_BYTES (256 << 20)
#define PIECE_BYTES 65536
/* Further folders are reached through their process, or a workload could use up our descriptors. */
#define MAX_OPEN_FOLDERS 128
/* A file's times come from a clock that moves once a tick, and a tick is no longer than this. */
#define FILE_TIME_LAG_NS (10 * MILLISECOND)

static size_t open_folders;

/* A JIT names its map after the pid that it sees. A process that is gone keeps what we knew. */
static void read_status(struct jit_file *file)
{
	auto_free char *path = text_of("/proc/%d/status", file->pid);
	auto_free char *status = read_text(path);
	const char *uids = status ? strstr(status, "\nUid:") : NULL;
	const char *pids = status ? strstr(status, "\nNSpid:") : NULL;
	const char *own = pids ? memrchr(pids, '\t', strchrnul(pids + 1, '\n') - pids) : NULL;
	unsigned int uid;

	if (uids && sscanf(uids, "\nUid: %*u %u", &uid) == 1)
		file->uid = uid;
	if (own)
		file->own_pid = atoi(own);
}

void jit_file_init(struct jit_file *file, pid_t pid, int64_t born_ns)
{
	auto_free char *folder = text_of("/proc/%d/root/tmp", pid);

	*file = (struct jit_file){
		.pid = pid, .folder = -1, .fd = -1, .born_ns = born_ns, .read_ns = born_ns
	};
	read_status(file);
	if (open_folders < MAX_OPEN_FOLDERS)
		file->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	open_folders += file->folder >= 0;
}

/* We are root, and a link or a mount could offer a file that the process itself cannot read. */
static bool is_readable_by(int fd, uid_t uid)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_nlink <= 1 &&
	       (!uid || status.st_uid == uid || status.st_mode & S_IROTH);
}

static void open_file(struct jit_file *file)
{
	auto_free char *name = text_of("perf-%d.map", file->own_pid ?: file->pid);
	auto_free char *path = file->own_pid ? text_of("/proc/%d/root/tmp/%s", file->pid, name) :
					       text_of("/tmp/%s", name);
	auto_close int fd = file->folder >= 0 ? open_regular(file->folder, name, O_NOFOLLOW) :
						open_regular(AT_FDCWD, path, O_NOFOLLOW);

	if (fd < 0)
		return;
	read_status(file);
	if (is_readable_by(fd, file->uid)) {
		file->fd = fd;
		fd = -1;
	}
}

static void add_line(struct symbols *lines, const char *line)
{
	struct symbol symbol = {};

	symbol.start = strtoull(line, &symbol.name, 16);
	symbol.size = strtoull(symbol.name, &symbol.name, 16);
	if (symbol.size && *symbol.name++ == ' ' && *symbol.name)
		symbols_add(lines, symbol);
}

/* `piece` has room for a NUL after it. */
static void add_piece(struct jit_file *file, char *piece, size_t bytes)
{
	for (char *end = piece + bytes, *next; piece < end; piece = next + 1) {
		char *line;

		next = memchr(piece, '\n', end - piece) ?: end;
		*next = '\0';
		line = text_of("%.*s%s", MAX_NAME_BYTES, file->unended ?: "", piece);
		free(file->unended);
		file->unended = next == end ? line : NULL;
		if (next < end) {
			add_line(&file->lines, line);
			free(line);
		}
	}
}

/* None beyond the size: a file of /proc has none. */
static void read_up_to(struct jit_file *file, off_t size)
{
	static char piece[PIECE_BYTES + 1];

	while (file->position < size && file->bytes_read < MAX_MAP_BYTES) {
		ssize_t bytes = pread(file->fd, piece, MIN(PIECE_BYTES, size - file->position),
				      file->position);

		if (bytes <= 0)
			return;
		file->position += bytes;
		file->bytes_read += bytes;
		add_piece(file, piece, bytes);
	}
}

/* False if the bytes before `position` are not those that were there at the last call. */
static bool renew_tail(struct jit_file *file)
{
	off_t bytes = MIN(file->position, JIT_TAIL_BYTES);
	char tail[JIT_TAIL_BYTES] = {};
	bool same = pread(file->fd, tail, bytes, file->position - bytes) == bytes &&
		    !memcmp(tail, file->tail, sizeof(tail));

	memcpy(file->tail, tail, sizeof(tail));
	return same;
}

static void add_batch(struct jit_file *file, struct jit_batch batch)
{
	if (batch.end_line <=
	    (file->batch_count ? file->batches[file->batch_count - 1].end_line : 0))
		return;
	file->batches =
		allocated(reallocarray(file->batches, file->batch_count + 1, sizeof(batch)));
	file->batches[file->batch_count++] = batch;
}

/* On the samples' clock. The workload can set a file's time to anything. */
static int64_t modified_ns(const struct stat *status)
{
	int64_t seconds = MIN(MAX(status->st_mtim.tv_sec, 0), UINT32_MAX);

	return seconds * SECOND + status->st_mtim.tv_nsec - clock_ns(CLOCK_REALTIME) + now_ns();
}

void jit_file_read(struct jit_file *file)
{
	int64_t earliest_ns = file->read_ns, written_ns, latest_ns;
	size_t known_lines = file->lines.count;
	struct stat status;

	file->read_ns = now_ns();
	if (file->fd < 0)
		open_file(file);
	if (file->fd < 0 || fstat(file->fd, &status))
		return;
	/* Java writes the whole file anew each time. */
	if (!renew_tail(file)) {
		file->position = 0;
		free(file->unended);
		file->unended = NULL;
	}
	written_ns = modified_ns(&status);
	if (file->born_ns && written_ns + FILE_TIME_LAG_NS < file->born_ns)
		file->position = status.st_size;
	read_up_to(file, status.st_size);
	renew_tail(file);
	if (file->lines.count == known_lines)
		return;
	/* The file's time is that of its last line. */
	written_ns = MIN(MAX(written_ns, earliest_ns), now_ns());
	latest_ns = MIN(written_ns + FILE_TIME_LAG_NS, now_ns());
	add_batch(file, (struct jit_batch){ file->lines.count - 1, earliest_ns, latest_ns });
	add_batch(file, (struct jit_batch){ file->lines.count, written_ns, latest_ns });
}

void jit_file_close(struct jit_file *file)
{
	open_folders -= file->folder >= 0;
	close_at_exit_of_scope(&file->folder);
	close_at_exit_of_scope(&file->fd);
	file->folder = file->fd = -1;
}

void jit_file_free(struct jit_file *file)
{
	jit_file_close(file);
	symbols_clear(&file->lines);
	free(file->batches);
	free(file->unended);
}

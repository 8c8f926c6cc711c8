#include "jit_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "demangling.h"
#include "files.h"
#include "messages.h"

#define MAX_MAP_BYTES (256 << 20)
#define PIECE_BYTES 65536

/* We are root, and a link or a mount could offer a file that the process itself cannot read. */
static bool is_readable_by(int fd, const char *process_status)
{
	const char *uids = process_status ? strstr(process_status, "\nUid:") : NULL;
	unsigned int uid = 0;
	struct stat status;

	if (uids)
		sscanf(uids, "\nUid: %*u %u", &uid);
	return !fstat(fd, &status) && status.st_nlink <= 1 &&
	       (!uid || status.st_uid == uid || status.st_mode & S_IROTH);
}

/* A JIT names its map after the pid that it sees, in the /tmp that it sees. */
static char *path_of(pid_t pid, const char *process_status)
{
	const char *pids = process_status ? strstr(process_status, "\nNSpid:") : NULL;
	const char *own = pids ? memrchr(pids, '\t', strchrnul(pids + 1, '\n') - pids) : NULL;

	return own ? text_of("/proc/%d/root/tmp/perf-%d.map", pid, atoi(own)) :
		     text_of("/tmp/perf-%d.map", pid);
}

static void open_map(struct jit_map *map, pid_t pid)
{
	auto_free char *status_path = text_of("/proc/%d/status", pid);
	auto_free char *status = read_text(status_path);
	auto_free char *path = path_of(pid, status);

	map->fd = open_regular(AT_FDCWD, path, O_NOFOLLOW);
	map->is_open = map->fd >= 0 && is_readable_by(map->fd, status);
	if (!map->is_open)
		close_at_exit_of_scope(&map->fd);
}

static void add_line(struct symbols *symbols, const char *line)
{
	/* Code that is compiled later may take the place of earlier code. */
	struct symbol symbol = { .rank = symbols->count };

	symbol.start = strtoull(line, &symbol.name, 16);
	symbol.size = strtoull(symbol.name, &symbol.name, 16);
	if (symbol.size && *symbol.name++ == ' ' && *symbol.name)
		symbols_add(symbols, symbol);
}

/* `piece` has room for a NUL after it. */
static void add_piece(struct jit_map *map, char *piece, size_t bytes)
{
	for (char *end = piece + bytes, *next; piece < end; piece = next + 1) {
		char *line;

		next = memchr(piece, '\n', end - piece) ?: end;
		*next = '\0';
		line = text_of("%.*s%s", MAX_NAME_BYTES, map->unended ?: "", piece);
		free(map->unended);
		map->unended = next == end ? line : NULL;
		if (next < end) {
			add_line(&map->symbols, line);
			free(line);
		}
	}
}

/* Each byte is read once, and none beyond the size: a file of /proc has none. */
static void read_additions(struct jit_map *map)
{
	static char piece[PIECE_BYTES + 1];
	struct stat status;

	if (fstat(map->fd, &status))
		return;
	while (map->bytes_read < status.st_size && map->bytes_read < MAX_MAP_BYTES) {
		ssize_t bytes = pread(map->fd, piece, PIECE_BYTES, map->bytes_read);

		if (bytes <= 0)
			return;
		map->bytes_read += bytes;
		add_piece(map, piece, bytes);
	}
}

struct symbol *jit_map_find(struct jit_map *map, pid_t pid, uint64_t address)
{
	struct symbol *symbol = symbols_find(&map->symbols, address);

	if (symbol)
		return symbol;
	if (!map->is_open)
		open_map(map, pid);
	if (map->is_open)
		read_additions(map);
	return symbols_find(&map->symbols, address);
}

void jit_map_close(struct jit_map *map)
{
	if (map->is_open)
		close(map->fd);
	symbols_clear(&map->symbols);
	free(map->unended);
	*map = (struct jit_map){};
}

/* The places, and the form of .gnu_debuglink, are those of "Separate Debug Files" in GDB's manual.
 */
#include "symbols/naming/debug_files.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/files.h"
#include "base/messages.h"

#define DEBUG_FOLDER "/usr/lib/debug"
/* Over all the candidates for one file. Each is read whole, and may be sparse. */
#define MAX_CHECKED_BYTES (2LL << 30)

struct search {
	struct roots roots;
	struct build_id id; /* of length 0 if the file has none */
	uid_t owner;
	uint32_t crc;
	off_t checked_bytes;
	int found;
};

static bool has_crc(struct search *search, int fd)
{
	static unsigned char piece[65536];
	struct stat status;
	uint32_t crc = 0;

	if (fstat(fd, &status) || status.st_size > MAX_CHECKED_BYTES - search->checked_bytes)
		return false;
	search->checked_bytes += status.st_size;
	for (off_t at = 0, bytes; at < status.st_size; at += bytes) {
		bytes = pread(fd, piece, MIN((off_t)sizeof(piece), status.st_size - at), at);
		if (bytes <= 0)
			return false;
		crc = crc32(crc, piece, bytes);
	}
	return crc == search->crc;
}

/* A debug link may well lead back to the stripped file. */
static bool has_symbols(int fd)
{
	Elf *elf = elf_open(fd);
	GElf_Shdr header;
	bool found = elf && elf_section_named(elf, ".symtab", &header);

	elf_end(elf);
	return found;
}

/* Whoever owns a program could otherwise have us read another user's file, through a link. */
static bool is_open_to(int fd, uid_t owner)
{
	struct stat status;

	return !fstat(fd, &status) &&
	       (!owner || status.st_uid == owner || status.st_mode & S_IROTH);
}

/* As in elfutils, a build id outranks the CRC, which changes when dwz rewrites the debug file. */
static bool try_file(struct search *search, int fd)
{
	if (fd >= 0 && is_open_to(fd, search->owner) && has_symbols(fd) &&
	    (search->id.length ? has_build_id(fd, &search->id) : has_crc(search, fd)))
		search->found = fd;
	else
		close_at_exit_of_scope(&fd);
	return search->found >= 0;
}

static bool try_path(struct search *search, char *owned_path)
{
	auto_close int own_root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_free char *path = owned_path;

	for (size_t i = search->roots.count; i--;)
		if (try_file(search, open_regular_in(search->roots.fds[i], path)))
			return true;
	return try_file(search, open_regular_in(own_root, path));
}

static bool try_build_id(struct search *search)
{
	auto_free char *hex = build_id_text(&search->id);

	return try_path(search, text_of(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2));
}

/* The section holds a file's name, a NUL, padding to four bytes, and that file's CRC. */
static bool try_link(struct search *search, Elf *elf, const char *path)
{
	GElf_Shdr header;
	Elf_Data *link = elf_data_named(elf, ".gnu_debuglink", &header);
	const char *slash = strrchr(path, '/'), *name = link ? link->d_buf : "";
	size_t length = link ? strnlen(name, link->d_size) : 0, crc_at = roundup(length + 1, 4);
	int folder = slash ? slash - path : 0;

	if (!slash || !length || length > NAME_MAX || crc_at + sizeof(search->crc) > link->d_size ||
	    strchr(name, '/'))
		return false;
	memcpy(&search->crc, name + crc_at, sizeof(search->crc));
	return try_path(search, text_of("%.*s/%s", folder, path, name)) ||
	       try_path(search, text_of("%.*s/.debug/%s", folder, path, name)) ||
	       try_path(search, text_of(DEBUG_FOLDER "%.*s/%s", folder, path, name));
}

int open_debug_file(Elf *elf, const char *path, uid_t owner, struct roots roots)
{
	struct search search = { .roots = roots, .owner = owner, .found = -1 };

	if (!elf_build_id(elf, &search.id) || !try_build_id(&search))
		try_link(&search, elf, path);
	return search.found;
}

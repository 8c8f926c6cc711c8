#include "symbols/mapped_files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

#include "base/files.h"
#include "base/messages.h"

#define MAX_ROOTS 64
/* Further files are read at once, or a workload could use up our descriptors. */
#define MAX_OPEN_FILES 512
#define MAX_VDSO_BYTES (64 << 10)

struct mapped_file {
	UT_hash_handle hh;
	struct file_identity identity;
	char *path;
	int fd;
	struct elf_file *functions;
};

static struct mapped_file *files;
static size_t open_count;
static struct mapped_file vdso = { .path = "[vdso]", .fd = -1 };
static struct mapped_file vdso_32 = { .path = "[vdso32]", .fd = -1 };

static struct root {
	int fd;
	uint64_t mount;
	uint64_t inode;
} roots[MAX_ROOTS];
static size_t root_count;

void mapped_files_note_root(pid_t pid)
{
	auto_free char *path = text_of("/proc/%d/root", pid);
	auto_close int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statx status;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status))
		return;
	for (size_t i = 0; i < root_count; i++)
		if (roots[i].mount == status.stx_mnt_id && roots[i].inode == status.stx_ino)
			return;
	if (root_count == MAX_ROOTS) {
		close(roots[0].fd);
		memmove(roots, roots + 1, --root_count * sizeof(*roots));
	}
	roots[root_count++] = (struct root){ fd, status.stx_mnt_id, status.stx_ino };
	fd = -1;
}

/* The same path may name another file by now, or in another namespace. */
static int open_if_same(int directory, const char *path, const struct file_identity *identity)
{
	int fd = open_regular(directory, path, 0);
	struct stat status;

	if (fd < 0)
		return -1;
	if (identity->build_id.length ? has_build_id(fd, &identity->build_id) :
					!fstat(fd, &status) && status.st_ino == identity->inode)
		return fd;
	close(fd);
	return -1;
}

static int find_file(pid_t pid, uint64_t start, uint64_t end, const struct mapped_file *file)
{
	auto_free char *mapping = text_of("/proc/%d/map_files/%lx-%lx", pid, start, end);
	auto_free char *program = text_of("/proc/%d/exe", pid);
	int fd = open_if_same(AT_FDCWD, mapping, &file->identity);

	if (fd < 0)
		fd = open_if_same(AT_FDCWD, program, &file->identity);
	/* Its debug file may be there too. */
	mapped_files_note_root(pid);
	for (size_t i = root_count; fd < 0 && i--;)
		fd = open_if_same(roots[i].fd, file->path + 1, &file->identity);
	return fd >= 0 ? fd : open_if_same(AT_FDCWD, file->path, &file->identity);
}

static void close_file(struct mapped_file *file)
{
	open_count -= file->fd >= 0;
	close_at_exit_of_scope(&file->fd);
	file->fd = -1;
}

/* We have no 32-bit vDSO of our own, and every syscall of a 32-bit C library goes through it. */
static struct mapped_file *with_vdso_32(pid_t pid, uint64_t start, uint64_t end)
{
	auto_free char *path = text_of("/proc/%d/mem", pid);
	auto_close int memory = vdso_32.functions ? -1 : open(path, O_RDONLY | O_CLOEXEC);
	auto_close int copy = memory < 0 ? -1 : memfd_create("vdso", MFD_CLOEXEC);
	ssize_t size = end - start;
	char image[MAX_VDSO_BYTES];

	if (copy >= 0 && end - start <= sizeof(image) &&
	    pread(memory, image, size, start) == size && size >= SELFMAG &&
	    !memcmp(image, ELFMAG, SELFMAG) && write(copy, image, size) == size)
		vdso_32.functions = elf_file_read(copy, "", (struct roots){});
	return &vdso_32;
}

struct mapped_file *mapped_file_open(pid_t pid, uint64_t start, uint64_t end, const char *path,
				     const struct file_identity *identity)
{
	struct mapped_file *file;

	if (!strcmp(path, vdso.path))
		return start >> 32 ? &vdso : with_vdso_32(pid, start, end);
	if (path[0] != '/' || path[1] == '/' || !strncmp(path, "/dev/zero", 9))
		return NULL;
	HASH_FIND(hh, files, identity, sizeof(*identity), file);
	if (!file) {
		const char *deleted = strstr(path, " (deleted)");

		file = allocated(calloc(1, sizeof(*file)));
		memcpy(&file->identity, identity, sizeof(*identity));
		file->path =
			text_of("%.*s", (int)(deleted ? deleted - path : (long)strlen(path)), path);
		file->fd = -1;
		HASH_ADD(hh, files, identity, sizeof(*identity), file);
	}
	if (file->fd < 0 && !file->functions) {
		file->fd = find_file(pid, start, end, file);
		if (file->fd >= 0 && ++open_count > MAX_OPEN_FILES)
			mapped_file_functions(file);
	}
	return file;
}

const char *mapped_file_name(const struct mapped_file *file)
{
	return basename(file->path);
}

struct elf_file *mapped_file_functions(struct mapped_file *file)
{
	if (!file->functions && file == &vdso)
		file->functions = elf_file_of_vdso();
	if (!file->functions && file->fd >= 0) {
		int fds[MAX_ROOTS];

		for (size_t i = 0; i < root_count; i++)
			fds[i] = roots[i].fd;
		file->functions =
			elf_file_read(file->fd, file->path, (struct roots){ fds, root_count });
		close_file(file);
	}
	return file->functions;
}

void mapped_files_release(void)
{
	for (struct mapped_file *file = files; file; file = file->hh.next)
		close_file(file);
	while (root_count)
		close(roots[--root_count].fd);
}

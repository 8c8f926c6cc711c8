#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/messages.h"

#define SMALL_FILE_BYTES (16 << 20)

char *read_rest(int fd, size_t limit, size_t *length)
{
	size_t used = 0, capacity = 4096;
	char *bytes = allocated(malloc(capacity + 1));

	while (used < limit) {
		ssize_t got;

		if (used == capacity)
			bytes = allocated(realloc(bytes, (capacity *= 2) + 1));
		got = read(fd, bytes + used, (capacity < limit ? capacity : limit) - used);
		if (got < 0 && errno != EINTR) {
			free(bytes);
			return NULL;
		}
		if (!got)
			break;
		used += got > 0 ? got : 0;
	}
	bytes[used] = '\0';
	if (length)
		*length = used;
	return bytes;
}

char *read_text(const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : read_rest(fd, SMALL_FILE_BYTES, NULL);
}

bool file_contains(const char *path, const char *text)
{
	auto_free char *content = read_text(path);

	return content && strstr(content, text);
}

static int reopen_if_regular(int owned_handle)
{
	auto_close int handle = owned_handle;
	auto_free char *same_file = NULL;
	struct stat status;

	if (handle < 0 || fstat(handle, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = EINVAL;
		return -1;
	}
	same_file = text_of("/proc/self/fd/%d", handle);
	return open(same_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int open_regular(int directory, const char *path, int flags)
{
	return reopen_if_regular(openat(directory, path, O_PATH | O_CLOEXEC | flags));
}

int open_regular_in(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	return reopen_if_regular(syscall(SYS_openat2, root, path, &how, sizeof(how)));
}

static bool is_program(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

char *find_program(const char *name)
{
	auto_free char *folders = text_of("%s", getenv("PATH") ?: "/usr/bin:/bin:/usr/sbin:/sbin");

	if (strchr(name, '/'))
		return is_program(name) ? text_of("%s", name) : NULL;
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		char *path = text_of("%s/%s", *folder ? folder : ".", name);

		if (is_program(path))
			return path;
		free(path);
	}
	return NULL;
}

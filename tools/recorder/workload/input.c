#include "workload/input.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/messages.h"
#include "store/manifest.h"

#define OWN_INPUT "/proc/self/fd/0"
#define SLOW_WRITER_MS 1000 /* waited once, and only for a command that reads its input */
#define REMEDY "save it in a file and end the line with < FILE, or with < /dev/null for no input"

static enum {
	INPUT_NONE,
	INPUT_FILE,
	INPUT_PIPE, /* or a socket */
} type;
static off_t offset;
static char *path;
static int stand_in = -1;

void input_init(void)
{
	struct stat status, null;

	if (fstat(STDIN_FILENO, &status)) {
		check(open("/dev/null", O_RDONLY), "open /dev/null");
		return;
	}
	if (isatty(STDIN_FILENO) || (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY ||
	    (S_ISCHR(status.st_mode) && !stat("/dev/null", &null) &&
	     status.st_rdev == null.st_rdev))
		return;
	if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) {
		type = INPUT_PIPE;
		return;
	}
	type = INPUT_FILE;
	offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
	path = realpath(OWN_INPUT, NULL);
}

const char *input_path(void)
{
	return path;
}

/* Every read of it sets its access time, even though it returns nothing. */
static int open_stand_in(void)
{
	const struct timespec never[] = { {}, { .tv_nsec = UTIME_OMIT } };

	if (stand_in < 0) {
		stand_in = check(memfd_create("kerntax-no-input", MFD_CLOEXEC | MFD_ALLOW_SEALING),
				 "make an empty input");
		check(fcntl(stand_in, F_ADD_SEALS, F_SEAL_GROW), "seal an empty input");
	}
	check(futimens(stand_in, never), "reset an empty input");
	return check(dup(stand_in), "open an empty input");
}

int input_open(void)
{
	int fd;

	if (type == INPUT_NONE)
		return 0;
	if (type == INPUT_PIPE)
		return open_stand_in();
	/* Opened anew where we may, so that the position of whoever started us stays as it is. */
	fd = open(OWN_INPUT, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		fd = check(dup(STDIN_FILENO), "open standard input again");
	if (offset >= 0)
		check(lseek(fd, offset, SEEK_SET), "rewind standard input");
	return fd;
}

bool input_can_be_shared(void)
{
	auto_close int fd = -1;
	struct stat status;

	if (type != INPUT_FILE)
		return true;
	if (fstat(STDIN_FILENO, &status) || !S_ISREG(status.st_mode))
		return false;
	fd = open(OWN_INPUT, O_RDONLY | O_CLOEXEC);
	return fd >= 0;
}

void input_check(void)
{
	static int patience_ms = SLOW_WRITER_MS;
	struct pollfd pipe = { .fd = STDIN_FILENO, .events = POLLIN };
	struct stat status;
	bool was_read, is_idle;
	int bytes = 0;

	if (type != INPUT_PIPE)
		return;
	check(fstat(stand_in, &status), "see whether the input was read");
	was_read = status.st_atime;
	is_idle = poll(&pipe, 1, was_read ? patience_ms : 0) <= 0;
	if (was_read)
		patience_ms = 0;
	if (ioctl(STDIN_FILENO, FIONREAD, &bytes))
		bytes = 0;

	if (bytes && was_read)
		fail(BAD_USAGE,
		     "the workload reads its standard input, and what is in a pipe cannot "
		     "be given to every run: " REMEDY);
	if (bytes)
		manifest_warn(
			"unused-input",
			"the pipe on standard input holds data, which the workload did not ask "
			"for and did not get. If it should, " REMEDY);
	else if (was_read && is_idle)
		manifest_warn("empty-input",
			      "the workload read its standard input and found it empty, as nothing "
			      "had come through the pipe there. If something was to come, " REMEDY);
}

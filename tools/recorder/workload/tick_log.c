#include "workload/tick_log.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/files.h"
#include "base/messages.h"
#include "store/store.h"

#define MAX_LOG_BYTES (1 << 30)

static struct {
	size_t length;
	unsigned long checksum;
	struct timespec changed;
} before;

/*
 * With the workload's rights, or a link there would copy root's files into the recording.
 * setfsuid() would leave us the capabilities that open /proc/kallsyms and other processes'
 * /proc/PID/root.
 */
static int open_as_user(const struct options *o)
{
	auto_free gid_t *groups = allocated(calloc(NGROUPS_MAX, sizeof(gid_t)));
	int group_count = check(getgroups(NGROUPS_MAX, groups), "read our groups"), fd, error;
	uid_t uid = geteuid();
	gid_t gid = getegid();

	if (o->user.uid == uid)
		return open_regular(AT_FDCWD, o->tick.file, 0);
	check(setgroups(o->user.group_count, o->user.groups), "take the user's groups");
	check(setegid(o->user.gid), "take the user's group");
	check(seteuid(o->user.uid), "take the user's id");
	fd = open_regular(AT_FDCWD, o->tick.file, 0);
	error = errno;
	check(seteuid(uid), "take our id back");
	check(setegid(gid), "take our group back");
	check(setgroups(group_count, groups), "take our groups back");
	errno = error;
	return fd;
}

static char *read_log(const struct options *o, size_t *length, struct timespec *changed)
{
	auto_close int fd = open_as_user(o);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return NULL;
	if (status.st_size > MAX_LOG_BYTES)
		fail(FAILED, "the tick log %s is over 1 GB: make the runs shorter", o->tick.file);
	*changed = status.st_ctim;
	/* No further than its size: /proc/self/maps, which would be ours, has none. */
	return read_rest(fd, status.st_size, length);
}

void tick_log_before_run(const struct options *o)
{
	auto_free char *bytes = NULL;

	memset(&before, 0, sizeof(before));
	bytes = read_log(o, &before.length, &before.changed);
	before.checksum = crc32(0, (unsigned char *)bytes, before.length);
}

void tick_log_save(const struct options *o, const char *name)
{
	struct timespec changed;
	size_t length, old;
	auto_free char *bytes = read_log(o, &length, &changed);

	if (!bytes)
		fail(FAILED,
		     "cannot read the tick log %s: %s. Name the file that the workload writes",
		     o->tick.file, errno == EINVAL ? "it is not a plain file" : strerror(errno));
	if (length == before.length && !memcmp(&changed, &before.changed, sizeof(changed)))
		fail(FAILED,
		     "the run did not write to the tick log %s: name the file that it writes",
		     o->tick.file);
	/* A program may append to its log or start it anew. */
	old = length > before.length &&
			      crc32(0, (unsigned char *)bytes, before.length) == before.checksum ?
		      before.length :
		      0;
	store_write(name, bytes + old, length - old);
}

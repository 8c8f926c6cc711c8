#include "probes/tracefs.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"
#include "base/messages.h"
#include "base/perf_events.h"

#define LONGEST_FILE 65536

/* Where it is not mounted, a mount that is in nobody's tree. */
static int open_tracefs(void)
{
	auto_close int context = -1;

	if (!access("/sys/kernel/tracing/events", F_OK))
		return open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);
	context = syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

int tracefs_root(void)
{
	static int root = -1;

	if (root < 0)
		root = open_tracefs();
	return root;
}

char *tracepoint_file(const struct bpf_program *program, const char *name)
{
	auto_free char *path =
		text_of("events%s/%s", strchr(bpf_program__section_name(program), '/'), name);
	auto_close int fd = openat(tracefs_root(), path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : read_rest(fd, LONGEST_FILE, NULL);
}

struct bpf_link *tracepoint_attach(struct bpf_program *program)
{
	struct perf_event_attr event = { .type = PERF_TYPE_TRACEPOINT, .disabled = 1 };
	auto_free char *id = tracepoint_file(program, "id");
	int fd;

	if (!id)
		return NULL;
	event.config = strtoull(id, NULL, 10);
	/* The program runs for every task. The event counts only in ours, and so slows no other. */
	fd = open_perf_event(&event, 0, -1);
	return fd < 0 ? NULL : bpf_program__attach_perf_event(program, fd);
}

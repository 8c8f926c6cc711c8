#include "tick_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "files.h"
#include "messages.h"
#include "recording/state_names.h"
#include "stacks/elf_file.h"

static const char *const library_folders[] = { "/usr/local/lib", "/usr/lib/x86_64-linux-gnu",
					       "/usr/lib64", "/usr/lib" };

void tick_probe_syscalls(const struct tick_source *tick, __u32 names[2])
{
	int native = syscall_by_name(tick->name, false), i386 = syscall_by_name(tick->name, true);

	if (native < 0 && i386 < 0)
		fail(BAD_USAGE,
		     "--tick: there is no syscall '%s'. `kerntax report` lists those that "
		     "a workload makes",
		     tick->name);
	names[0] = native;
	names[1] = i386;
}

static char *find_binary(const char *name)
{
	char *path = strchr(name, '/') ? NULL : find_program(name);

	for (size_t i = 0; !path && !strchr(name, '/') && i < COUNT_OF(library_folders); i++) {
		auto_free char *candidate = text_of("%s/%s", library_folders[i], name);

		if (!access(candidate, R_OK))
			path = text_of("%s", candidate);
	}
	if (!path && !access(name, R_OK))
		path = text_of("%s%s", strchr(name, '/') ? "" : "./", name);
	if (!path)
		fail(BAD_USAGE, "--tick: there is no program or library '%s': give its path", name);
	return path;
}

static uint64_t function_offset(const char *path, const char *name)
{
	auto_close int fd = open_regular(AT_FDCWD, path, 0);
	struct elf_file *file = elf_file_read(fd, path);
	uint64_t offset;
	int matches = elf_file_find_function(file, name, &offset);

	elf_file_free(file);
	if (matches != 1)
		fail(BAD_USAGE, "--tick: %s has %s function '%s'. Take a name from `nm %s`", path,
		     matches ? "more than one" : "no", name, path);
	return offset;
}

struct bpf_link *tick_probe_attach(struct bpf_program *program, const struct tick_source *tick)
{
	auto_free char *path = NULL;
	struct bpf_link *link;

	/* For every process, because the workload may fork; the program ignores the others. */
	path = find_binary(tick->file);
	if (tick->type == TICK_UPROBE)
		return bpf_program__attach_uprobe(program, false, -1, path,
						  function_offset(path, tick->name));
	link = bpf_program__attach_usdt(program, -1, path, tick->provider, tick->name, NULL);
	if (!link && errno == ENOENT)
		fail(BAD_USAGE, "--tick: %s has no USDT probe %s:%s. `readelf -n %s` lists them",
		     path, tick->provider, tick->name, path);
	if (!link && errno == EBADF)
		fail(BAD_USAGE,
		     "--tick: %s is not a program or library: name the file that has the probe",
		     path);
	return link;
}

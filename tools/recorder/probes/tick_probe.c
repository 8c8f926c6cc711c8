#include "probes/tick_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/files.h"
#include "base/messages.h"
#include "symbols/elf_file.h"
#include "symbols/syscall_names.h"

void tick_probe_syscalls(const struct tick_source *tick, __u32 names[2])
{
	int native = syscall_by_name(tick->name, false), compat = syscall_by_name(tick->name, true);

	if (native < 0 && compat < 0)
		fail(BAD_USAGE,
		     "--tick: there is no syscall '%s'. `kerntax report` lists those that "
		     "a workload makes",
		     tick->name);
	names[0] = native;
	names[1] = compat;
}

static char *find_binary(const char *name)
{
	const char *library_folders[] = { "/usr/local/lib", arch.library_folder, "/usr/lib64",
					  "/usr/lib" };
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

/*
 * A Go function first checks its stack. If that must grow, or the goroutine must yield, it starts
 * again from the top, so only what follows the check runs once for each call.
 */
static size_t bytes_to_skip(int fd, uint64_t offset)
{
	char code[FUNCTION_START_BYTES] = {};

	return pread(fd, code, sizeof(code) - 1, offset) < 0 ? 0 : arch.go_stack_check_bytes(code);
}

static uint64_t function_offset(const char *path, const char *name)
{
	auto_close int fd = open_regular(AT_FDCWD, path, 0);
	struct elf_file *file = elf_file_read(fd, path, (struct roots){});
	uint64_t offset;
	int matches = elf_file_find_function(file, name, &offset);

	elf_file_free(file);
	if (matches != 1)
		fail(BAD_USAGE, "--tick: %s has %s function '%s'. Take a name from `nm %s`", path,
		     matches ? "more than one" : "no", name, path);
	return offset + bytes_to_skip(fd, offset);
}

static bool has_file(char *const *paths, int count, const char *path)
{
	struct stat wanted, one;

	if (stat(path, &wanted))
		return false;
	while (count--)
		if (!stat(paths[count], &one) && one.st_dev == wanted.st_dev &&
		    one.st_ino == wanted.st_ino)
			return true;
	return false;
}

/* Where the file is the program of one of several commands, each has the probe in its own. */
int tick_probe_files(const struct options *o, char *paths[MAX_COMMANDS])
{
	char *named = find_binary(o->tick.file);
	int count = 0;

	for (int i = 0; o->command_count > 1 && i < o->command_count; i++) {
		char *program = find_program(o->commands[i].words[o->commands[i].first_word]);

		if (program && !has_file(paths, count, program))
			paths[count++] = program;
		else
			free(program);
	}
	if (has_file(paths, count, named)) {
		free(named);
		return count;
	}
	while (count--)
		free(paths[count]);
	paths[0] = named;
	return 1;
}

struct bpf_link *tick_probe_attach(struct bpf_program *program, const struct tick_source *tick,
				   const char *path)
{
	struct bpf_link *link;

	/* For every process, because the workload may fork; the program ignores the others. */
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

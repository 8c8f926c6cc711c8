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

/* `length` if the code starts with these bytes, else 0. */
static size_t instruction(const char *code, const char *start, size_t length)
{
	return strncmp(code, start, strlen(start)) ? 0 : length;
}

/*
 * A Go function first checks its stack. If that must grow, or the goroutine must yield, it starts
 * again from the top, so only what follows the check runs once for each call. The forms are those
 * of stacksplit() in Go's cmd/internal/obj/x86. Returns 0 for any other code.
 */
static size_t go_stack_check_bytes(int fd, uint64_t offset)
{
	char code[64] = {};
	size_t at = 0, compare, branch;

	if (pread(fd, code, sizeof(code) - 1, offset) < 0)
		return 0;
	at += instruction(code + at, "\x64\x4c\x8b\x34\x25", 9); /* mov %fs:g, %r14 */
	at += instruction(code + at, "\x4c\x8d\x64\x24", 5);	 /* lea -size(%rsp), %r12 */
	at += instruction(code + at, "\x4c\x8d\xa4\x24", 8);
	/* mov %rsp, %r12; sub $size, %r12; jb */
	if (instruction(code + at, "\x49\x89\xe4\x49\x81\xec", 10)) {
		at += 10;
		at += instruction(code + at, "\x72", 2) ?: instruction(code + at, "\x0f\x82", 6);
	}
	/* cmp stackguard(%r14), %rsp or %r12; jbe */
	compare = instruction(code + at, "\x49\x3b\x66", 4) ?:
			  instruction(code + at, "\x4d\x3b\x66", 4);
	at += compare;
	branch = instruction(code + at, "\x76", 2) ?: instruction(code + at, "\x0f\x86", 6);
	return compare && branch ? at + branch : 0;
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
	return offset + go_stack_check_bytes(fd, offset);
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

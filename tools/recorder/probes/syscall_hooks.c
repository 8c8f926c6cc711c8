/*
 * The kernel skips a program that is already running on the CPU. Since raw tracepoints may sleep,
 * a task can be preempted inside one, and every other task's syscalls on that CPU are then skipped
 * until it runs again. Perf's hook on the same tracepoint costs more, but keeps preemption off.
 */
#include "probes/syscall_hooks.h"

#include <bpf/btf.h>
#include <stdlib.h>
#include <string.h>

#include "base/messages.h"
#include "probes/tracefs.h"

static int tracefs = -1; /* open only if the hooks are perf's */

static bool has_member(const struct btf *btf, const char *structure, const char *member)
{
	int id = btf__find_by_name_kind(btf, structure, BTF_KIND_STRUCT);
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (int i = 0; type && i < btf_vlen(type); i++)
		if (!strcmp(btf__name_by_offset(btf, btf_members(type)[i].name_off), member))
			return true;
	return false;
}

static bool preemption_drops_events(void)
{
	struct btf *btf = btf__load_vmlinux_btf();
	bool preemptible, guards_each_task;

	check(btf ? 0 : -1, "read the kernel's BTF");
	preemptible = btf__find_by_name_kind(btf, "trace_call_bpf_faultable", BTF_KIND_FUNC) > 0;
	/* Some kernels look for recursion within the task, unless they mark the program. */
	guards_each_task = has_member(btf, "bpf_run_ctx", "prog") &&
			   !has_member(btf, "bpf_prog", "recur_per_cpu");
	btf__free(btf);
	return preemptible && !guards_each_task;
}

static struct bpf_program *twin_of(struct bpf_object *object, struct bpf_program *program)
{
	auto_free char *name = text_of("%s_by_perf", bpf_program__name(program));

	return bpf_object__find_program_by_name(object, name);
}

void syscall_hooks_choose(struct bpf_object *object)
{
	static bool chosen;
	struct bpf_program *program;

	/* Without tracefs the raw ones have to do, and what they miss is counted as lost. */
	if (!chosen && getenv("KERNTAX_PERF_HOOKS"))
		tracefs = check(tracefs_root(), "open tracefs");
	else if (!chosen && preemption_drops_events())
		tracefs = tracefs_root();
	chosen = true;

	bpf_object__for_each_program(program, object) {
		struct bpf_program *twin = twin_of(object, program);
		bool needed = bpf_program__autoload(program);

		if (twin && (bpf_program__set_autoload(program, needed && tracefs < 0) ||
			     bpf_program__set_autoload(twin, needed && tracefs >= 0)))
			check(-1, "leave out a BPF program");
	}
}

struct bpf_program *syscall_hooks_chosen(struct bpf_object *object, struct bpf_program *program)
{
	return (tracefs >= 0 ? twin_of(object, program) : NULL) ?: program;
}

struct bpf_link *syscall_hooks_attach(struct bpf_program *program)
{
	if (bpf_program__type(program) != BPF_PROG_TYPE_TRACEPOINT)
		return bpf_program__attach(program);
	return tracepoint_attach(program);
}

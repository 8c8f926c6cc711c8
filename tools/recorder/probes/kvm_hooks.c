#include "probes/kvm_hooks.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "arch/vm_exits.h"
#include "base/files.h"
#include "base/messages.h"
#include "probes/skeleton.h"
#include "probes/tracefs.h"
#include "store/manifest.h"

static struct kerntax_bpf *bpf;
static struct bpf_link *exits, *entries, *returns, *modules;
static int runs_watched;

bool kvm_is_possible(void)
{
	auto_free char *cpus = NULL;

	if (!access("/sys/class/misc/kvm", F_OK))
		return true;
	cpus = read_text("/proc/cpuinfo");
	return !cpus || strstr(cpus, " vmx") || strstr(cpus, " svm");
}

/* From a line of the form "field:TYPE NAME;\toffset:N;\tsize:4;". */
static bool find_field(const char *format, const char *name, __u32 *offset)
{
	auto_free char *declared = text_of(" %s;", name);
	const char *found = strstr(format, declared);
	unsigned int bytes;

	errno = EINVAL;
	return found &&
	       sscanf(found + strlen(declared), " offset:%u; size:%u", offset, &bytes) == 2 &&
	       bytes == sizeof(__u32) && *offset <= 0xff;
}

static void detach(struct bpf_link **link)
{
	check(bpf_link__destroy(*link), "detach a probe");
	*link = NULL;
}

static bool has_seen_exits(void)
{
	for (int name = 0; name < EXIT_NAMES; name++)
		if (bpf->bss->exit_reasons[name])
			return true;
	return false;
}

static bool attach_to_exits(void)
{
	auto_free char *format = tracepoint_file(bpf->progs.on_vm_exit, "format");

	if (!format || !find_field(format, arch_exit_table_field, &bpf->bss->exit_table_offset) ||
	    !find_field(format, arch_exit_reason_field, &bpf->bss->exit_reason_offset))
		return false;
	exits = tracepoint_attach(bpf->progs.on_vm_exit);
	return exits;
}

/* An exit without its entry is harmless, so the hook on exits comes first and goes last. */
static bool try_kvm(void)
{
	if (attach_to_exits() && (entries = bpf_program__attach(bpf->progs.on_vm_entry))) {
		if (!has_seen_exits())
			returns = bpf_program__attach(bpf->progs.on_vm_return);
		runs_watched++;
		return true;
	}
	if ((errno != ENOENT || exits) && !access("/sys/module/kvm", F_OK))
		manifest_warn("unseen-exits",
			      "KVM's tracepoints could not be used (%s), so any time in a guest or "
			      "in its exits is part of `ioctl`. Mount tracefs at "
			      "/sys/kernel/tracing, and record again",
			      strerror(errno));
	detach(&exits);
	return false;
}

/*
 * Taking a program off perf's hook waits for grace periods, which outlast a short run. So once each
 * side has run without a guest, only the hook on entries goes on, and calls for the other if
 * needed.
 */
static bool watch_entries_alone(const struct options *o)
{
	if (o->attach.type || runs_watched < (o->command_count > 1 ? o->mode_count : 1) ||
	    has_seen_exits())
		return false;
	entries = bpf_program__attach(bpf->progs.on_vm_entry);
	bpf->bss->expects_no_guest = entries;
	return entries;
}

void kvm_hooks_attach(struct kerntax_bpf *object, const struct options *options)
{
	bpf = object;
	if (watch_entries_alone(options) || try_kvm())
		return;
	modules = bpf_program__attach(bpf->progs.on_module);
	/* A kernel may have been built without modules. */
	check(modules || errno == ENOENT ? 0 : -1, "watch for KVM's modules");
	kvm_hooks_retry();
}

/* No guest can run before a backend, such as kvm_amd, has finished loading. */
static bool backend_is_live(void)
{
	glob_t found = {};
	bool live = false;

	if (!glob("/sys/module/kvm/holders/*/initstate", 0, NULL, &found))
		for (size_t i = 0; i < found.gl_pathc; i++)
			live |= file_contains(found.gl_pathv[i], "live");
	globfree(&found);
	return live;
}

static void note_unexpected_guest(void)
{
	runs_watched = 0;
	manifest_warn("late-kvm",
		      "a run began a virtual machine, though the first had none. Its first "
		      "exits are `unreported`, and their time is the guest's");
}

void kvm_hooks_retry(void)
{
	if (entries && !exits) {
		note_unexpected_guest();
		attach_to_exits();
	} else if (modules && !entries && try_kvm() && backend_is_live()) {
		manifest_warn(
			"late-kvm",
			"KVM was loaded during a run, a moment before its probes. Any exits in "
			"between are part of `ioctl`. Load it first, or add --warmup 1");
	}
}

void kvm_hooks_detach(void)
{
	/* The call for the hook on exits is still in its ring, or did not fit there. */
	if (entries && !exits && !bpf->bss->expects_no_guest)
		note_unexpected_guest();
	if (returns && bpf->bss->vcpu_returned && !has_seen_exits())
		manifest_warn(
			"unseen-exits",
			"the workload ran a virtual machine, but KVM reported no entry or exit, "
			"as some software backends never do. Its time is part of `ioctl`");
	detach(&modules);
	detach(&returns);
	detach(&entries);
	detach(&exits);
	if (bpf)
		bpf->bss->expects_no_guest = false;
}

char *kvm_exit_text(uint32_t name)
{
	uint64_t reason = bpf && name < EXIT_NAMES ? bpf->bss->exit_reasons[name] : 0;
	char *text;

	if (!reason)
		return text_of("unreported");
	text = arch_exit_name(EXIT_TABLE(reason), (uint32_t)reason);
	for (char *letter = text; *letter; letter++)
		*letter = *letter == ' ' ? '_' : tolower(*letter);
	return text;
}

#include "support.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "clock.h"
#include "files.h"
#include "messages.h"
#include "probes.h"

#define BTF "/sys/kernel/btf/vmlinux"
#define WITHOUT_PROBES "`--passes bare` times a command without probes"

void support_init(void)
{
	if (!getenv("KERNTAX_DEBUG"))
		libbpf_set_print(NULL);
}

static bool locked_down(void)
{
	return file_contains("/sys/kernel/security/lockdown", "[confidentiality]") ||
	       file_contains("/proc/cmdline", "lockdown=confidentiality");
}

char *tracing_obstacle(void)
{
	if (geteuid())
		return text_of("tracing needs root: run this with sudo. " WITHOUT_PROBES);
	if (locked_down())
		return text_of("kernel lockdown (confidentiality) forbids tracing: boot with "
			       "lockdown=integrity or without lockdown. " WITHOUT_PROBES);
	if (access(BTF, R_OK))
		return text_of("this kernel has no BTF (" BTF "): boot one built with "
			       "CONFIG_DEBUG_INFO_BTF=y. `kerntax record --backend bcc` counts "
			       "events without it, and " WITHOUT_PROBES);
	return NULL;
}

char *explain_load_failure(int error)
{
	if (error == EPERM)
		return text_of(
			"the kernel does not let us load BPF programs: in a container, grant "
			"CAP_BPF, CAP_PERFMON and CAP_SYS_ADMIN. " WITHOUT_PROBES);
	return text_of("the kernel rejected the probes (%s). They need Linux 5.15 or later with "
		       "CONFIG_BPF_EVENTS and CONFIG_FTRACE_SYSCALLS; KERNTAX_DEBUG=1 shows why",
		       strerror(error));
}

bool cpu_is_online(int cpu)
{
	auto_free char *folder = text_of("/sys/devices/system/cpu/cpu%d", cpu);
	auto_free char *online = text_of("%s/online", folder);

	return !access(folder, F_OK) && !file_contains(online, "0");
}

int open_perf_event(struct perf_event_attr *event, int pid, int cpu)
{
	event->size = sizeof(*event);
	return syscall(SYS_perf_event_open, event, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_attr software_event(uint64_t config, uint64_t period)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE, .config = config, .sample_period = period, .disabled = 1
	};
}

static struct perf_event_attr cycles_event(int frequency)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_HARDWARE,
					 .config = PERF_COUNT_HW_CPU_CYCLES,
					 .freq = 1,
					 .sample_freq = frequency,
					 .disabled = 1 };
}

static bool opens(struct perf_event_attr event)
{
	auto_close int fd = open_perf_event(&event, 0, -1);

	return fd >= 0;
}

/*
 * The kernel refuses a counter's frequency above its limit, and throttles any event that reaches
 * it within one tick. It also lowers the limit by itself, so this is read for every run.
 */
int allowed_frequency(int wanted)
{
	auto_free char *limit = read_text("/proc/sys/kernel/perf_event_max_sample_rate");

	return limit ? MIN(wanted, MAX(atoi(limit) / 2, 1)) : wanted;
}

/* On a hybrid CPU, an event for one CPU goes to the PMU of that kind of core: perf_init_event(). */
bool has_cycle_counter(void)
{
	return opens(cycles_event(1));
}

struct perf_event_attr sampling_event(int frequency)
{
	frequency = allowed_frequency(frequency);
	if (has_cycle_counter())
		return cycles_event(frequency);
	return software_event(PERF_COUNT_SW_CPU_CLOCK, SECOND / frequency);
}

static bool is_tracing_link(uint32_t id)
{
	auto_close int fd = bpf_link_get_fd_by_id(id);
	struct bpf_link_info link = {};
	uint32_t bytes = sizeof(link);

	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &link, &bytes))
		return false;
	return link.type == BPF_LINK_TYPE_RAW_TRACEPOINT || link.type == BPF_LINK_TYPE_PERF_EVENT ||
	       link.type == BPF_LINK_TYPE_KPROBE_MULTI ||
	       (link.type == BPF_LINK_TYPE_TRACING && link.tracing.attach_type != BPF_LSM_MAC);
}

const char *other_tracer(void)
{
	auto_free char *events = read_text("/sys/kernel/tracing/events/enable");

	if (probes_see_syscall_tracer())
		return "a probe on every syscall";
	if (events && *events != '0')
		return "ftrace events (/sys/kernel/tracing/set_event)";
	for (uint32_t id = 0; !bpf_link_get_next_id(id, &id);)
		if (is_tracing_link(id))
			return "a BPF tracing program (`bpftool link` lists them)";
	return NULL;
}

static void add_feature(json_t *features, const char *name, bool works, const char *if_so,
			const char *if_not)
{
	json_object_set_new(features, name,
			    json_pack("{sb ss}", "works", works, "detail", works ? if_so : if_not));
}

void print_features(struct options *options)
{
	auto_free char *obstacle = probes_load(options);
	auto_free char *perf = find_program("perf");
	json_auto_t *features = json_object();

	add_feature(features, "btf", !access(BTF, R_OK), "the kernel describes its types",
		    "needs CONFIG_DEBUG_INFO_BTF=y");
	add_feature(features, "ledger", !obstacle, "the probes load", obstacle);
	add_feature(features, "sampler", !obstacle && opens(sampling_event(99)),
		    "kernel and user stacks", "needs the ledger's probes and perf events");
	add_feature(features, "uprobes", !access("/sys/bus/event_source/devices/uprobe", F_OK),
		    "ticks from functions and USDT probes", "needs CONFIG_UPROBE_EVENTS=y");
	if (!geteuid())
		add_feature(features, "pmu", has_cycle_counter(), "samples see entry and exit code",
			    "samples come from a timer, blind to masked code");
	add_feature(features, "perf", perf, "--sampler perf",
		    "install linux-perf for --sampler perf");
	check(json_dumpf(features, stdout, JSON_INDENT(2)) || puts("") < 0 ? -1 : 0, "print");
}

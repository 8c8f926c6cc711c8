#include "probes/features.h"

#include <bpf/bpf.h>
#include <stdio.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/files.h"
#include "base/messages.h"
#include "base/perf_events.h"
#include "probes/obstacles.h"
#include "probes/probes.h"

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

	add_feature(features, "btf", !access(KERNEL_BTF, R_OK), "the kernel describes its types",
		    "needs CONFIG_DEBUG_INFO_BTF=y");
	add_feature(features, "ledger", !obstacle, "the probes load", obstacle);
	add_feature(features, "sampler", !obstacle && perf_event_opens(sampling_event(99)),
		    "kernel and user stacks", "needs the ledger's probes and perf events");
	add_feature(features, "uprobes", !access("/sys/bus/event_source/devices/uprobe", F_OK),
		    "ticks from functions and USDT probes", "needs CONFIG_UPROBE_EVENTS=y");
	if (!geteuid())
		add_feature(features, "pmu", has_cycle_counter(),
			    arch.pmu_raises_nmi ?
				    "samples see entry and exit code" :
				    "samples count cycles, but are blind to masked code",
			    "samples come from a timer, blind to masked code");
	add_feature(features, "perf", perf, "--sampler perf",
		    "install linux-perf for --sampler perf");
	check(json_dumpf(features, stdout, JSON_INDENT(2)) || puts("") < 0 ? -1 : 0, "print");
}

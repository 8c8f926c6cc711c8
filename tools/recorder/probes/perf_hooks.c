#include "probes/perf_hooks.h"

#include "base/cpus.h"
#include "base/messages.h"
#include "base/perf_events.h"

/* For each CPU, filtered in BPF: events that a task inherits would slow each of its switches. */
void attach_on_each_cpu(struct bpf_program *program, struct perf_event_attr event,
			link_keeper *keep)
{
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		int fd;

		if (!cpu_is_online(cpu))
			continue;
		fd = check(open_perf_event(&event, -1, cpu), "open a perf event");
		keep(bpf_program__attach_perf_event(program, fd), program);
	}
}

void attach_to_faults(struct bpf_program *program, bool from_user, link_keeper *keep)
{
	struct perf_event_attr event = software_event(PERF_COUNT_SW_PAGE_FAULTS, 1);

	event.exclude_kernel = from_user;
	event.exclude_user = !from_user;
	if (bpf_program__type(program) == BPF_PROG_TYPE_PERF_EVENT)
		attach_on_each_cpu(program, event, keep);
	else
		keep(bpf_program__attach(program), program);
}

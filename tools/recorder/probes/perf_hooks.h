/* Putting a program on a perf event of every CPU. */
#ifndef KERNTAX_PERF_HOOKS_H
#define KERNTAX_PERF_HOOKS_H

#include <bpf/libbpf.h>
#include <linux/perf_event.h>

/* Takes over a link, which is NULL if the kernel refused it. */
typedef void link_keeper(struct bpf_link *link, struct bpf_program *program);

void attach_on_each_cpu(struct bpf_program *program, struct perf_event_attr event,
			link_keeper *keep);
/* For a program in the architecture's hook for faults from user mode, or from the kernel. */
void attach_to_faults(struct bpf_program *program, bool from_user, link_keeper *keep);

#endif

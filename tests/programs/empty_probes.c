/*
 * empty_probes [clock]: until standard input ends, hold a BPF program that does nothing on each
 * hook that the ledger passes in a syscall, a switch or a fault. With `clock` they read the time,
 * as any tracer that times must, and drop it.
 */
#include <errno.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

static const char *const tracepoints[] = {
	"sys_enter", "sys_exit",       "sched_switch",	"sched_waking",
	"tlb_flush", "sched_entry_tp", "sched_exit_tp", "page_fault_user",
};

static int load(enum bpf_prog_type type, bool clock)
{
	static const struct bpf_insn code[] = {
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_ktime_get_ns },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	request.prog_type = type;
	request.insns = (unsigned long)(code + !clock);
	request.insn_cnt = 2 + clock;
	request.license = (unsigned long)"Dual BSD/GPL";
	return must(syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request)));
}

static void on_tracepoint(const char *name, int program)
{
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	request.raw_tracepoint.name = (unsigned long)name;
	request.raw_tracepoint.prog_fd = program;
	/* The ledger also does without the ones that this kernel lacks. */
	if (syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &request, sizeof(request)) < 0 &&
	    errno != ENOENT)
		err(1, "%s", name);
}

static void on_minor_faults(int cpu, int program)
{
	struct perf_event_attr event = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof(event),
					 .config = PERF_COUNT_SW_PAGE_FAULTS_MIN,
					 .sample_period = 1 };
	int fd = syscall(SYS_perf_event_open, &event, -1, cpu, -1, 0);

	if (fd >= 0 || errno != ENODEV) /* an offline CPU */
		must(ioctl(must(fd), PERF_EVENT_IOC_SET_BPF, program));
}

int main(int argc, char **argv)
{
	bool clock = argc > 1;

	for (size_t i = 0; i < sizeof(tracepoints) / sizeof(*tracepoints); i++)
		on_tracepoint(tracepoints[i], load(BPF_PROG_TYPE_RAW_TRACEPOINT, clock));
	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
		on_minor_faults(cpu, load(BPF_PROG_TYPE_PERF_EVENT, clock));
	puts("attached");
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}

#include "probes/obstacles.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/files.h"
#include "base/messages.h"

#define WITHOUT_PROBES "`--passes bare` times a command without probes"

void quieten_libbpf(void)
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
	if (access(KERNEL_BTF, R_OK))
		return text_of("this kernel has no BTF (" KERNEL_BTF "): boot one built with "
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
	return text_of("the kernel rejected the probes (%s). They need Linux %s or later with "
		       "CONFIG_BPF_EVENTS and CONFIG_FTRACE_SYSCALLS; KERNTAX_DEBUG=1 shows why",
		       strerror(error), arch.oldest_linux);
}

void run_inspection(struct bpf_program *program)
{
	uint64_t syscall_number = SYS_bpf;
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &syscall_number,
		    .ctx_size_in = sizeof(syscall_number));

	check(bpf_prog_test_run_opts(bpf_program__fd(program), &run), "run a BPF program");
	if (run.retval)
		fail(FAILED,
		     "the probes cannot find a task's registers on this kernel, whose stacks "
		     "have an unusual size: boot Linux 5.15 or later. " WITHOUT_PROBES);
}

#include "workload/mode_entry.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/messages.h"

#define SPECTRE_V2 "/sys/devices/system/cpu/vulnerabilities/spectre_v2"
#ifdef __aarch64__
#define SSBD_BY_PRCTL "ssbd=kernel"
#else
#define SSBD_BY_PRCTL "spec_store_bypass_disable=prctl"
#endif

static void copy_field(char *to, size_t size, const char *status, const char *label)
{
	const char *value = status ? strstr(status, label) : NULL;

	value = value ? value + strlen(label) : "";
	snprintf(to, size, "%.*s", (int)strcspn(value, "\n"), value);
}

static bool ssbd_took_effect(const struct speculation *seen)
{
	return !strcmp(seen->store_bypass, "thread mitigated") ||
	       !strcmp(seen->store_bypass, "thread force mitigated");
}

static bool ibpb_took_effect(const struct speculation *seen)
{
	return !strcmp(seen->indirect_branch, "conditional disabled") ||
	       !strcmp(seen->indirect_branch, "conditional force disabled");
}

void read_speculation(pid_t pid, struct speculation *seen)
{
	auto_free char *path =
		pid == getpid() ? text_of("/proc/self/status") : text_of("/proc/%d/status", pid);
	auto_free char *status = read_text(path);

	copy_field(seen->store_bypass, sizeof(seen->store_bypass), status,
		   "\nSpeculation_Store_Bypass:\t");
	copy_field(seen->indirect_branch, sizeof(seen->indirect_branch), status,
		   "\nSpeculationIndirectBranch:\t");
}

bool mode_enter(const struct mode *mode, struct speculation *seen)
{
	/* A refusal shows in the status, and so does a request that was accepted and ignored. */
	if (mode->ssbd)
		prctl(PR_SET_SPECULATION_CTRL, PR_SPEC_STORE_BYPASS, PR_SPEC_DISABLE, 0, 0);
	if (mode->ibpb)
		prctl(PR_SET_SPECULATION_CTRL, PR_SPEC_INDIRECT_BRANCH, PR_SPEC_DISABLE, 0, 0);
	read_speculation(getpid(), seen);
	return (!mode->ssbd || ssbd_took_effect(seen)) && (!mode->ibpb || ibpb_took_effect(seen));
}

/* GRUB turns a="b c" into "a=b c", which is the same to the kernel. */
static void drop_quotes(char *text)
{
	for (char *from = text; (*text = *from); from++)
		text += *from != '"';
}

static void verify_boot(const struct mode *mode)
{
	auto_free char *line = read_text("/proc/cmdline");
	auto_free char *booted = text_of(" %.*s ", line ? (int)strcspn(line, "\n") : 0, line ?: "");
	auto_free char *wanted = text_of("%s", mode->kernel_arguments ?: "");
	char *init_arguments = strstr(booted, " -- ");

	if (init_arguments)
		init_arguments[1] = '\0';
	drop_quotes(booted);
	drop_quotes(wanted);
	for (char *rest = wanted, *word; (word = strsep(&rest, " \t"));) {
		auto_free char *whole_word = text_of(" %s ", word);

		if (*word && !strstr(booted, whole_word))
			fail(FAILED,
			     "mode %s needs a boot with '%s', and this kernel was not given '%s'. "
			     "Reboot with those arguments, or use `kerntax run --kernel IMAGE`",
			     mode->setting, mode->kernel_arguments, word);
	}
}

/* Where the CPU has only STIBP, or IBPB is always on, the task's state reads the same. */
static bool ibpb_is_up_to_the_task(void)
{
	/* The kernel's two reports of "eIBRS with unprivileged eBPF" say nothing of IBPB. */
	if (file_contains(SPECTRE_V2, "with unprivileged eBPF"))
		return file_contains("/proc/cpuinfo", " ibpb ") &&
		       !file_contains("/proc/cmdline", "spectre_v2_user=prctl,ibpb") &&
		       !file_contains("/proc/cmdline", "spectre_v2_user=seccomp,ibpb");
	return file_contains(SPECTRE_V2, "IBPB: conditional");
}

void mode_verify(struct mode *mode)
{
	struct speculation *seen = mmap(NULL, sizeof(*seen), PROT_READ | PROT_WRITE,
					MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child;

	verify_boot(mode);
	check(seen == MAP_FAILED ? -1 : 0, "map memory");
	child = check(fork(), "fork");
	if (!child)
		_exit(!mode_enter(mode, seen));
	check(TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)), "wait for a child");
	mode->speculation = *seen;
	munmap(seen, sizeof(*seen));

	if (mode->ssbd && !ssbd_took_effect(&mode->speculation))
		fail(FAILED,
		     "mode %s did not take effect: the task's store bypass state is '%s'. It needs "
		     "a CPU with SSBD and a boot with " SSBD_BY_PRCTL,
		     mode->setting, mode->speculation.store_bypass);
	if (mode->ibpb && (!ibpb_took_effect(&mode->speculation) || !ibpb_is_up_to_the_task()))
		fail(FAILED,
		     "mode %s did not take effect: the task's indirect branch state is '%s'. It "
		     "needs \"IBPB: conditional\" in " SPECTRE_V2 " (spectre_v2_user=prctl)",
		     mode->setting, mode->speculation.indirect_branch);
}

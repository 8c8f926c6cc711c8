#include "modes.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "embed.h"
#include "files.h"
#include "messages.h"

#define SPECTRE_V2 "/sys/devices/system/cpu/vulnerabilities/spectre_v2"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define MAX_NAME 200

/* The analysis reads the same table: lines of a name, a tab and the kernel arguments. */
EMBED_TEXT(boot_modes, BOOT_MODES_FILE);

static void append(char **list, const char *separator, const char *text, int length)
{
	auto_free char *old = *list;

	*list = text_of("%s%s%.*s", old ?: "", old ? separator : "", length, text);
}

static const char *boot_arguments(const char *name)
{
	auto_free char *line_start = text_of("\n%s\t", name);
	const char *found = strstr(boot_modes, line_start);

	return found ? found + strlen(line_start) : NULL;
}

static _Noreturn void fail_unknown(const char *name)
{
	auto_free char *known = text_of("default, ssbd, ibpb");

	for (const char *line = boot_modes; (line = strchr(line, '\n')) && *++line;)
		if (*line != '#')
			append(&known, ", ", line, strcspn(line, "\t"));
	fail(BAD_USAGE,
	     "unknown mode '%s'. The modes are %s and NAME='kernel arguments'; join several with +",
	     name, known);
}

static void add_own_arguments(struct mode *mode, const char *arguments)
{
	int length = strlen(arguments);
	bool quoted = length > 1 && strchr("'\"", arguments[0]) &&
		      strchr(arguments + 1, arguments[0]) == arguments + length - 1;

	append(&mode->kernel_arguments, " ", arguments + quoted, length - 2 * quoted);
}

void mode_parse(struct mode *mode, const char *text)
{
	auto_free char *copy = text_of("%s", text);
	bool in_own_arguments = false;

	*mode = (struct mode){ .text = text };
	for (char *rest = copy, *part; (part = strsep(&rest, "+"));) {
		int name_length = strspn(part, NAME_CHARACTERS);
		const char *arguments = boot_arguments(part);
		bool own = name_length && part[name_length] == '=';

		if (own) {
			add_own_arguments(mode, part + name_length + 1);
		} else if (arguments) {
			append(&mode->kernel_arguments, " ", arguments, strcspn(arguments, "\n"));
		} else if (!strcmp(part, "ssbd")) {
			mode->ssbd = true;
		} else if (!strcmp(part, "ibpb")) {
			mode->ibpb = true;
		} else if (strcmp(part, "default")) {
			if (!in_own_arguments)
				fail_unknown(part);
			append(&mode->kernel_arguments, "+", part, strlen(part));
			continue;
		}
		in_own_arguments = own;
		append(&mode->name, "+", part, name_length);
	}
	if (strlen(mode->name) > MAX_NAME)
		fail(BAD_USAGE, "a mode's name is limited to %d characters: choose a shorter one",
		     MAX_NAME);
}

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

static void verify_boot(const struct mode *mode)
{
	auto_free char *line = read_text("/proc/cmdline");
	auto_free char *booted = text_of(" %.*s ", line ? (int)strcspn(line, "\n") : 0, line ?: "");
	auto_free char *wanted = text_of("%s", mode->kernel_arguments ?: "");
	char *init_arguments = strstr(booted, " -- ");

	if (init_arguments)
		init_arguments[1] = '\0';
	for (char *rest = wanted, *word; (word = strsep(&rest, " \t"));) {
		auto_free char *whole_word = text_of(" %s ", word);

		if (*word && !strstr(booted, whole_word))
			fail(FAILED,
			     "mode %s needs a boot with '%s', and this kernel was not given '%s'. "
			     "Reboot with those arguments, or use `kerntax run --kernel IMAGE`",
			     mode->name, mode->kernel_arguments, word);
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
		     "a CPU with SSBD and a boot with spec_store_bypass_disable=prctl",
		     mode->name, mode->speculation.store_bypass);
	if (mode->ibpb && (!ibpb_took_effect(&mode->speculation) || !ibpb_is_up_to_the_task()))
		fail(FAILED,
		     "mode %s did not take effect: the task's indirect branch state is '%s'. It "
		     "needs \"IBPB: conditional\" in " SPECTRE_V2 " (spectre_v2_user=prctl)",
		     mode->name, mode->speculation.indirect_branch);
}

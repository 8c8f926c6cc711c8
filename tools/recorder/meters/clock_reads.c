#include "meters/clock_reads.h"

#include <dirent.h>
#include <errno.h>
#include <link.h>
#include <linux/hw_breakpoint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/messages.h"
#include "base/perf_events.h"

static int *events;
static size_t event_count;
static uint64_t first_reads;

/* Every 64-bit process has the same vDSO as we do. 0 if it has no such function. */
static uint64_t offset_in_vdso(const char *name)
{
	const char *image = (const char *)getauxval(AT_SYSINFO_EHDR);
	const ElfW(Ehdr) *header = (const void *)image;
	const ElfW(Shdr) *sections = image ? (const void *)(image + header->e_shoff) : NULL;

	for (int i = 0; image && i < header->e_shnum; i++) {
		const ElfW(Sym) *symbols = (const void *)(image + sections[i].sh_offset);

		if (sections[i].sh_type != SHT_DYNSYM)
			continue;
		for (size_t j = 0; j < sections[i].sh_size / sizeof(*symbols); j++)
			if (!strcmp(name, image + sections[sections[i].sh_link].sh_offset +
						  symbols[j].st_name))
				return symbols[j].st_value;
	}
	return 0;
}

static bool watch_thread(pid_t tid, uint64_t vdso)
{
	for (const char *const *clock = arch.vdso_clocks; *clock; clock++) {
		uint64_t offset = offset_in_vdso(*clock);
		struct perf_event_attr event = { .type = PERF_TYPE_BREAKPOINT,
						 .bp_type = HW_BREAKPOINT_X,
						 .bp_addr = vdso + offset,
						 .bp_len = sizeof(long),
						 .inherit = 1,
						 .remove_on_exec = 1,
						 .exclude_kernel = 1 };
		int fd = offset ? open_perf_event(&event, tid, -1) : -1;

		/* Ours are in every thread that was started since, so no register is free there. */
		if (fd < 0)
			return offset && (errno == ESRCH || (errno == ENOSPC && event_count));
		events = allocated(reallocarray(events, event_count + 1, sizeof(*events)));
		events[event_count++] = fd;
	}
	return true;
}

bool clock_reads_watch(pid_t pid, uint64_t vdso)
{
	auto_free char *path = text_of("/proc/%d/task", pid);
	DIR *threads = opendir(path);
	struct dirent *entry;
	bool watched = true;

	first_reads++;
	while (threads && watched && (entry = readdir(threads)))
		if (atoi(entry->d_name))
			watched = watch_thread(atoi(entry->d_name), vdso);
	if (threads)
		closedir(threads);
	return watched;
}

uint64_t clock_reads_so_far(void)
{
	uint64_t total = first_reads, count;

	for (size_t i = 0; i < event_count; i++) {
		check(read(events[i], &count, sizeof(count)), "count the reads of the clock");
		total += count;
	}
	return total;
}

void clock_reads_stop(void)
{
	while (event_count)
		close(events[--event_count]);
	first_reads = 0;
}

#include "meters/clock_reads.h"

#include <dirent.h>
#include <errno.h>
#include <link.h>
#include <linux/hw_breakpoint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/messages.h"
#include "base/perf_events.h"

static const char *const clocks[] = { "__vdso_clock_gettime", "__vdso_gettimeofday",
				      "__vdso_time" };

static struct process {
	int *events;
	size_t event_count;
	uint64_t reads;
	int looks;
} * processes;
static size_t process_count;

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

static bool watch_thread(struct process *process, pid_t tid, uint64_t vdso)
{
	for (size_t i = 0; i < COUNT_OF(clocks); i++) {
		uint64_t offset = offset_in_vdso(clocks[i]);
		struct perf_event_attr event = { .type = PERF_TYPE_BREAKPOINT,
						 .bp_type = HW_BREAKPOINT_X,
						 .bp_addr = vdso + offset,
						 .bp_len = sizeof(long),
						 .inherit = 1,
						 .remove_on_exec = 1,
						 .exclude_kernel = 1 };
		int fd = offset ? open_perf_event(&event, tid, -1) : -1;

		/* No register is free if it has inherited ours. */
		if (fd < 0)
			return offset && (errno == ESRCH || (errno == ENOSPC && process_count > 1));
		process->events = allocated(
			reallocarray(process->events, process->event_count + 1, sizeof(fd)));
		process->events[process->event_count++] = fd;
	}
	return true;
}

bool clock_reads_watch(pid_t pid, uint64_t vdso)
{
	auto_free char *path = text_of("/proc/%d/task", pid);
	DIR *threads = opendir(path);
	struct process *process;
	struct dirent *entry;
	bool watched = true;

	processes = allocated(reallocarray(processes, process_count + 1, sizeof(*processes)));
	process = &processes[process_count++];
	*process = (struct process){};
	while (threads && watched && (entry = readdir(threads)))
		if (atoi(entry->d_name))
			watched = watch_thread(process, atoi(entry->d_name), vdso);
	if (threads)
		closedir(threads);
	return watched;
}

struct clock_reads clock_reads_look(void)
{
	struct clock_reads found = { .total = process_count };

	for (struct process *one = processes; one < processes + process_count; one++) {
		uint64_t reads = 0, count;

		for (size_t i = 0; i < one->event_count; i++) {
			check(read(one->events[i], &count, sizeof(count)),
			      "count the reads of the clock");
			reads += count;
		}
		one->looks += reads > one->reads;
		one->reads = reads;
		found.total += reads;
		found.most_looks = MAX(found.most_looks, one->looks);
	}
	return found;
}

void clock_reads_stop(void)
{
	while (process_count) {
		struct process *process = &processes[--process_count];

		while (process->event_count)
			close(process->events[--process->event_count]);
		free(process->events);
	}
}

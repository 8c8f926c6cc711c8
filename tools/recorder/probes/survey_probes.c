#include "probes/survey_probes.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/messages.h"
#include "probes/harmless_calls.h"
#include "probes/obstacles.h"
#include "probes/perf_hooks.h"
#include "probes/syscall_hooks.h"
#include "rows.h"
#include "symbols/syscall_names.h"

#include <survey.skel.h>

static struct survey_bpf *bpf;
static struct ring_buffer *readers;
static struct bpf_link **links;
static int link_count;
static uint64_t earlier_misses;

static int on_reader(void *handler, void *record, size_t bytes)
{
	((clock_reader_handler *)handler)(record);
	return 0;
}

bool survey_probes_load(clock_reader_handler *handler)
{
	auto_free char *obstacle = tracing_obstacle();
	struct stat pids;

	if (obstacle || stat("/proc/self/ns/pid", &pids))
		return false;
	bpf = allocated(survey_bpf__open());
	for (int number = 0; number < SYSCALL_UNKNOWN; number++) {
		auto_free char *name = syscall_text(number);

		bpf->rodata->rules[number] = rule_for(name);
	}
	/* As the kernel writes a device's number. */
	bpf->rodata->pid_namespace_device = major(pids.st_dev) << 20 | minor(pids.st_dev);
	bpf->rodata->pid_namespace_inode = pids.st_ino;
	bpf->rodata->page_bytes = getpagesize();
	syscall_hooks_choose(bpf->obj);
	if (survey_bpf__load(bpf)) {
		survey_probes_unload();
		return false;
	}
	readers = allocated(
		ring_buffer__new(bpf_map__fd(bpf->maps.clock_readers), on_reader, handler, NULL));
	return true;
}

static void keep(struct bpf_link *link, struct bpf_program *program)
{
	if (!link) {
		bpf->bss->findings.hazard = HAZARD_UNSEEN;
		return;
	}
	links = allocated(reallocarray(links, link_count + 1, sizeof(link)));
	links[link_count++] = link;
}

void survey_probes_attach(uint64_t cgroup_id)
{
	struct bpf_program *program;

	memset(bpf->bss, 0, sizeof(*bpf->bss));
	bpf->bss->cgroup_id = cgroup_id;
	bpf_object__for_each_program(program, bpf->obj) {
		if (program == bpf->progs.survey_fault)
			attach_to_faults(program, true, keep);
		else if (bpf_program__autoload(program))
			keep(syscall_hooks_attach(program), program);
	}
}

int survey_probes_poll_fd(void)
{
	return ring_buffer__epoll_fd(readers);
}

struct findings survey_probes_consume(void)
{
	check(ring_buffer__consume(readers), "read the survey's ring");
	return bpf->bss->findings;
}

static uint64_t missed_syscalls(void)
{
	struct bpf_program *program = syscall_hooks_chosen(bpf->obj, bpf->progs.survey_syscall);
	struct bpf_prog_info info = {};
	uint32_t bytes = sizeof(info);

	check(bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &bytes),
	      "read a program's recursion misses");
	return info.recursion_misses;
}

struct findings survey_probes_detach(void)
{
	uint64_t misses = missed_syscalls();
	struct findings findings;

	while (link_count)
		check(bpf_link__destroy(links[--link_count]), "detach a probe");
	findings = survey_probes_consume();
	if (!findings.hazard && (misses != earlier_misses || !bpf->bss->started))
		findings.hazard = HAZARD_UNSEEN;
	earlier_misses = missed_syscalls();
	return findings;
}

void survey_probes_unload(void)
{
	ring_buffer__free(readers);
	survey_bpf__destroy(bpf);
	readers = NULL;
	bpf = NULL;
}

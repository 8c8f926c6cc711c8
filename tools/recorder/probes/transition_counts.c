#include "probes/transition_counts.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <count.skel.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/messages.h"
#include "probes/obstacles.h"
#include "probes/perf_hooks.h"
#include "probes/syscall_hooks.h"
#include "store/store.h"

#define PRICING_BATCHES 9
#define PRICING_CALLS 100

static const char *const counter_names[COUNTER_COUNT] = {
	"syscalls",  "faults",	    "user_faults", "switches", "mm_switches",	"irqs",
	"user_irqs", "tlb_flushes", "sleeps",	   "vm_exits", "vm_user_exits",
};

static struct count_bpf *bpf;
static struct bpf_link **links; /* those that the skeleton does not make */
static size_t link_count;

void counters_load(const struct selection *selection, uint32_t max_rows)
{
	char *obstacle = tracing_obstacle();

	/* From its first backquote it offers ways to record, which are no use to a counter. */
	if (obstacle) {
		char *offer = strstr(obstacle, ". `");

		fail(FAILED, "%.*s", (int)(offer ? (size_t)(offer - obstacle) : strlen(obstacle)),
		     obstacle);
	}
	bpf = allocated(count_bpf__open());
	bpf->rodata->chosen_pid_count = selection->pid_count;
	bpf->rodata->chosen_cgroup = selection->cgroup;
	memcpy(bpf->bss->chosen_pids, selection->pids, sizeof(selection->pids));
	check(bpf_map__set_max_entries(bpf->maps.count_rows, max_rows), "size the BPF maps");
	syscall_hooks_choose(bpf->obj);
	bpf_program__set_autoattach(bpf->progs.count_syscall_by_perf, false);
	bpf_program__set_autoattach(bpf->progs.count_fault, false);
	bpf_program__set_autoattach(bpf->progs.count_kfault, false);
	check(bpf_program__set_autoload(bpf->progs.count_flush, arch.traces_flushes),
	      "leave out a BPF program");
	bpf_program__set_autoattach(bpf->progs.count_vm_exit, false);
	bpf_program__set_autoattach(bpf->progs.count_vm_return, false);
	if (count_bpf__load(bpf))
		fail(FAILED, "%s", explain_load_failure(errno));
	run_inspection(bpf->progs.count_locate);
}

void counters_forget_pid(int index)
{
	bpf->bss->chosen_pids[index] = 0;
}

static void keep(struct bpf_link *link, struct bpf_program *program)
{
	check(link ? 0 : -1, "attach the counters");
	links = allocated(reallocarray(links, link_count + 1, sizeof(link)));
	links[link_count++] = link;
}

static void attach_to_vector(const struct vector *vector)
{
	auto_free char *name = text_of("%s_entry", vector->tracepoint);
	struct bpf_link *link = bpf_program__attach_raw_tracepoint(bpf->progs.count_irq, name);

	/* Which vectors exist depends on the kernel's configuration. */
	if (link || errno != ENOENT)
		keep(link, bpf->progs.count_irq);
}

static void attach_if_loaded(struct bpf_program *program, struct bpf_link **link)
{
	if (*link || access("/sys/module/kvm", F_OK))
		return;
	*link = bpf_program__attach(program);
	check(*link || errno == ENOENT ? 0 : -1, "attach the counters");
}

void counters_look_for_kvm(void)
{
	attach_if_loaded(bpf->progs.count_vm_exit, &bpf->links.count_vm_exit);
	attach_if_loaded(bpf->progs.count_vm_return, &bpf->links.count_vm_return);
}

void counters_attach(void)
{
	check(count_bpf__attach(bpf), "attach the counters");
	counters_look_for_kvm();
	if (bpf_program__autoload(bpf->progs.count_syscall_by_perf)) {
		bpf->links.count_syscall_by_perf =
			syscall_hooks_attach(bpf->progs.count_syscall_by_perf);
		check(bpf->links.count_syscall_by_perf ? 0 : -1, "attach the counters");
	}
	attach_to_faults(bpf->progs.count_fault, true, keep);
	attach_to_faults(bpf->progs.count_kfault, false, keep);
	/* Each costs two patches of kernel code in every interval, so the rare ones stay out. */
	for (const struct vector *vector = arch.vectors; vector->name; vector++)
		if (vector->tracepoint && !vector->rare && !vector->in_handler)
			attach_to_vector(vector);
}

void counters_detach(void)
{
	count_bpf__detach(bpf);
	while (link_count)
		check(bpf_link__destroy(links[--link_count]), "detach a probe");
}

static int by_time(const void *a, const void *b)
{
	int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;

	return (first > second) - (first < second);
}

double counters_time_syscall(void)
{
	int64_t batches_ns[PRICING_BATCHES];

	__atomic_store_n(&bpf->bss->pricing, true, __ATOMIC_SEQ_CST);
	for (int batch = 0; batch < PRICING_BATCHES; batch++) {
		int64_t start_ns = now_ns();

		for (int call = 0; call < PRICING_CALLS; call++)
			syscall(SYS_getppid);
		batches_ns[batch] = now_ns() - start_ns;
	}
	__atomic_store_n(&bpf->bss->pricing, false, __ATOMIC_SEQ_CST);
	json_decref(counters_take());
	qsort(batches_ns, PRICING_BATCHES, sizeof(*batches_ns), by_time);
	return (double)batches_ns[PRICING_BATCHES / 2] / PRICING_CALLS;
}

void counters_set_window(uint32_t window)
{
	__atomic_store_n(&bpf->bss->window, window, __ATOMIC_SEQ_CST);
}

static int by_owner(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct count_owner));
}

static json_t *describe(const struct count_owner *owner, const struct counts *counts)
{
	auto_free char *name = text_of("%.*s", (int)sizeof(owner->name), owner->name);
	json_t *row = allocated(json_pack("{si sI so}", "pid", owner->pid, "cgroup",
					  (json_int_t)owner->cgroup, "name", json_text(name)));

	for (int i = 0; i < COUNTER_COUNT; i++)
		json_object_set_new(row, counter_names[i], json_integer(counts->of[i]));
	if (!arch.traces_flushes)
		json_object_set_new(row, counter_names[COUNTER_TLB_FLUSHES], json_null());
	return row;
}

/* All keys first: deleting the key that a walk stands on would restart it. */
static size_t list_closed(int map, struct count_key *keys, size_t room)
{
	struct count_key key, *last = NULL;
	size_t count = 0;

	for (; count < room && !bpf_map_get_next_key(map, last, &key); last = &key)
		if (key.window != bpf->bss->window)
			keys[count++] = key;
	qsort(keys, count, sizeof(*keys), by_owner);
	return count;
}

json_t *counters_take(void)
{
	size_t room = bpf_map__max_entries(bpf->maps.count_rows);
	auto_free struct count_key *keys = allocated(calloc(room, sizeof(*keys)));
	int map = bpf_map__fd(bpf->maps.count_rows);
	size_t count = list_closed(map, keys, room);
	json_t *rows = allocated(json_array());
	struct counts sum = {}, one;

	for (size_t i = 0; i < count; i++) {
		/* In two steps, since hash maps have no call for both before Linux 5.14. */
		check(bpf_map_lookup_elem(map, &keys[i], &one), "read the counters");
		check(bpf_map_delete_elem(map, &keys[i]), "clear the counters");
		for (int counter = 0; counter < COUNTER_COUNT; counter++)
			sum.of[counter] += one.of[counter];
		if (i + 1 == count || by_owner(&keys[i], &keys[i + 1])) {
			json_array_append_new(rows, describe(&keys[i].owner, &sum));
			sum = (struct counts){};
		}
	}
	return rows;
}

uint64_t counters_take_dropped(void)
{
	static uint64_t reported;
	int cpus = check(libbpf_num_possible_cpus(), "count the CPUs");
	auto_free uint64_t *per_cpu = allocated(calloc(cpus, sizeof(*per_cpu)));
	uint64_t total = 0, before = reported;
	struct bpf_program *program;
	uint32_t zero = 0;

	check(bpf_map_lookup_elem(bpf_map__fd(bpf->maps.count_dropped), &zero, per_cpu),
	      "read the counters");
	while (cpus--)
		total += per_cpu[cpus];
	bpf_object__for_each_program(program, bpf->obj) {
		struct bpf_prog_info info = {};
		uint32_t bytes = sizeof(info);

		if (!bpf_program__autoload(program))
			continue;
		check(bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &bytes),
		      "read the counters");
		total += info.recursion_misses;
	}
	reported = total;
	return total - before;
}

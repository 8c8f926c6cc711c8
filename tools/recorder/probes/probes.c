#include "probes/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cpus.h"
#include "base/files.h"
#include "base/messages.h"
#include "probes/hooks.h"
#include "probes/kvm_hooks.h"
#include "probes/obstacles.h"
#include "probes/rings.h"
#include "probes/skeleton.h"
#include "probes/system_totals.h"
#include "store/manifest.h"
#include "store/run_line.h"

#define LAST_SWITCH_WAIT_NS (2 * SECOND)
/* For what a process queues as it exits. A cancelled item makes us wait it out. */
#define LAST_WORK_WAIT_NS (20 * MILLISECOND)
/* More than the probes of one CPU can be in the middle of taking. */
#define THREAD_NUMBERS_FOR_A_CPU 16
/* What a CPU takes from an LRU map at once, evicting if it must: LOCAL_FREE_TARGET. */
#define LRU_ENTRIES_FOR_A_CPU 128

static const char *const loss_names[LOSS_COUNT] = {
	"events", "spans", "records", "threads", "nested_events", "names", "switches", "totals"
};

static struct kerntax_bpf *bpf;
static record_handler *take_record;
static bool attached_adopted;
static int cpu_count;
static int adoption_fd = -1;
static uint64_t recursion_misses, flush_misses;

static void on_record(const void *record, size_t bytes)
{
	if (*(const __u16 *)record == RECORD_KVM)
		kvm_hooks_retry();
	else
		take_record(record, bytes);
}

static bool run_program(int fd, uint64_t first, uint64_t second)
{
	uint64_t arguments[] = { first, second };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

	return !bpf_prog_test_run_opts(fd, &run) && !run.retval;
}

static void inspect_self(void)
{
	run_inspection(bpf->progs.inspect_self);
}

static void push(struct bpf_map *map, uint32_t number)
{
	check(bpf_map_update_elem(bpf_map__fd(map), NULL, &number, BPF_ANY), "set up the probes");
}

/* Low slots are taken first, since only they can park a stack. */
static void lay_out_threads(void)
{
	for (uint32_t slot = bpf_map__max_entries(bpf->maps.free_slots); slot; slot--)
		push(bpf->maps.free_slots, slot);
	for (uint32_t number = 1; number <= bpf->rodata->waiting_thread_numbers; number++)
		push(bpf->maps.thread_numbers, number);
}

static void configure(const struct options *o)
{
	struct ring_plan rings = plan_rings(o);

	bpf->rodata->resolution_ns = o->resolution_ns;
	bpf->rodata->ring_wakeup_bytes = rings.bytes / 4;
	bpf->rodata->rings_shared = rings.shared_rings;
	bpf->rodata->may_slice = o->mode_count > 1 && o->pairing != PAIRING_ROUNDS;
	bpf->rodata->attach = o->attach;
	bpf->rodata->waiting_thread_numbers = THREAD_NUMBERS_FOR_A_CPU * cpu_count;
	if (bpf_map__set_max_entries(bpf->maps.threads, o->max_threads + 1) ||
	    bpf_map__set_max_entries(bpf->maps.slots, o->max_threads) ||
	    bpf_map__set_max_entries(bpf->maps.free_slots, o->max_threads) ||
	    bpf_map__set_max_entries(bpf->maps.thread_numbers,
				     bpf->rodata->waiting_thread_numbers) ||
	    bpf_map__set_max_entries(bpf->maps.queued, bpf_map__max_entries(bpf->maps.queued) +
							       LRU_ENTRIES_FOR_A_CPU * cpu_count) ||
	    bpf_map__set_max_entries(bpf->maps.rings, cpu_count))
		check(-1, "size the BPF maps");
	if (o->passes & IN(PASS_OFFCPU))
		check(bpf_map__set_max_entries(bpf->maps.parked_pieces,
					       MIN(o->max_threads, PARKED_THREADS) * PARKED_PIECES),
		      "size the BPF maps");
	hooks_choose(bpf, o);
}

char *probes_load(const struct options *o)
{
	char *obstacle = tracing_obstacle();

	if (obstacle)
		return obstacle;
	cpu_count = check(libbpf_num_possible_cpus(), "count the CPUs");
	if (cpu_count > MAX_CPUS)
		return text_of("this machine has more than %d CPUs: boot with nr_cpus=", MAX_CPUS);
	bpf = allocated(kerntax_bpf__open());
	configure(o);
	if (kerntax_bpf__load(bpf)) {
		obstacle = explain_load_failure(errno);
		kerntax_bpf__destroy(bpf);
		bpf = NULL;
		return obstacle;
	}
	rings_make(o, bpf_map__fd(bpf->maps.rings));
	lay_out_threads();
	adoption_fd = bpf_program__fd(bpf->progs.adopt_self);
	inspect_self();
	system_totals_init(bpf);
	return NULL;
}

bool probes_loaded(void)
{
	return bpf;
}

void probes_attach(unsigned int passes, record_handler *handler)
{
	auto_free struct cpu_state *blank = allocated(calloc(cpu_count, sizeof(*blank)));
	uint32_t zero = 0;

	check(bpf_map_update_elem(bpf_map__fd(bpf->maps.cpus), &zero, blank, BPF_ANY),
	      "reset the probes");
	bpf->bss->ledger_on = passes & IN(PASS_LEDGER);
	take_record = handler;
	hooks_attach(passes);
}

/* Returns the bytes that the iterator printed. */
static char *take_stock(size_t *bytes)
{
	struct bpf_link *link = bpf_program__attach_iter(bpf->progs.take_stock, NULL);
	auto_close int fd =
		check(link ? bpf_iter_create(bpf_link__fd(link)) : -1, "list the tasks");
	char *printed = NULL;

	/* The kernel pauses the walk after so many tasks that printed nothing. */
	while (!(printed = read_rest(fd, SIZE_MAX / 4, bytes)))
		check(errno == EAGAIN ? 0 : -1, "list the tasks");
	check(bpf_link__destroy(link), "stop listing the tasks");
	return printed;
}

/* In this order, a thread that is not ours by the last step is not on a CPU. */
size_t probes_adopt_attached(pid_t **pids)
{
	size_t bytes;

	attached_adopted = bpf->bss->adopting = true;
	for (int cpu = 0; cpu < cpu_count; cpu++) {
		LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

		if (cpu_is_online(cpu))
			check(bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.adopt_running),
						     &run),
			      "see what a CPU is running");
	}
	*pids = (pid_t *)take_stock(&bytes);
	/* Tasks move into a cgroup; and the idle task of our own CPU is in no list, and has not
	 * run. */
	bpf->bss->adopting = bpf->rodata->attach.type != ATTACH_PIDS;
	return bytes / sizeof(**pids);
}

int probes_poll_fd(void)
{
	return take_record ? rings_poll_fd() : -1;
}

void probes_consume(void)
{
	if (take_record)
		rings_consume(on_record);
}

static void drop_remaining_threads(void)
{
	int slots = bpf_map__fd(bpf->maps.slots);
	uint64_t task;
	uint32_t slot;

	while (!bpf_map_get_next_key(slots, NULL, &task)) {
		if (!bpf_map_lookup_elem(slots, &task, &slot))
			check(run_program(bpf_program__fd(bpf->progs.drop_thread), task, slot) ? 0 :
												 -1,
			      "close a thread's ledger");
		probes_consume();
	}
}

static uint64_t misses_of(struct bpf_program *program)
{
	struct bpf_prog_info info = {};
	uint32_t bytes = sizeof(info);

	if (bpf_program__autoload(program))
		check(bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &bytes),
		      "read a program's recursion misses");
	return info.recursion_misses;
}

/* They leave out by design the locks that are taken within them. */
static bool is_on_locks(struct bpf_program *program)
{
	return program == bpf->progs.on_lock_wait || program == bpf->progs.on_lock_taken;
}

static void count_losses(json_t *lost)
{
	auto_free struct cpu_state *cpus = allocated(calloc(cpu_count, sizeof(*cpus)));
	uint64_t misses = 0, in_flushes = misses_of(bpf->progs.on_tlb_flush), shootdowns = 0;
	struct bpf_program *program;
	uint32_t zero = 0;

	check(bpf_map_lookup_elem(bpf_map__fd(bpf->maps.cpus), &zero, cpus), "read the losses");
	for (int cpu = 0; cpu < cpu_count; cpu++) {
		for (int loss = 0; loss < LOSS_COUNT; loss++)
			add_loss(lost, loss_names[loss], cpus[cpu].lost[loss]);
		shootdowns += cpus[cpu].shootdowns_sent;
	}

	bpf_object__for_each_program(program, bpf->obj)
		if (program != bpf->progs.on_tlb_flush &&
		    program != bpf->progs.on_tlb_flush_again && !is_on_locks(program))
			misses += misses_of(program);
	add_loss(lost, "recursion_misses", misses - recursion_misses);
	/* Those two stand in for each other. Alone, the first misses only within a shootdown. */
	if (!bpf_program__autoload(bpf->progs.on_tlb_flush_again))
		add_loss(lost, "recursion_misses", MIN(in_flushes - flush_misses, shootdowns));
	recursion_misses = misses;
	flush_misses = in_flushes;
}

void probes_settle(void)
{
	int64_t deadline_ns = now_ns() + LAST_SWITCH_WAIT_NS;

	/* A thread's last switch comes after its parent has seen it exit. */
	while (bpf->bss->ledger_on && __atomic_load_n(&bpf->bss->threads_alive, __ATOMIC_ACQUIRE) &&
	       now_ns() < deadline_ns) {
		probes_consume();
		pause_ns(100 * MICROSECOND);
	}
	probes_consume();
}

static void let_kworkers_finish(void)
{
	int64_t deadline_ns = now_ns() + LAST_WORK_WAIT_NS;

	while (system_totals_await_work() && now_ns() < deadline_ns) {
		probes_consume();
		pause_ns(100 * MICROSECOND);
	}
}

void probes_detach(json_t *lost)
{
	bpf->bss->adopting = false;
	if (attached_adopted)
		free(take_stock(NULL));
	else
		probes_settle();
	attached_adopted = false;
	let_kworkers_finish();
	hooks_detach();
	probes_consume();
	drop_remaining_threads();
	bpf->bss->slicer = 0;
	memset(bpf->bss->frozen_ns, 0, sizeof(bpf->bss->frozen_ns));
	count_losses(lost);
	if (bpf->bss->flushes_broadcast)
		manifest_warn(
			"unseen-flushes",
			"the kernel flushed the workload's TLB entries with INVLPGB, which has "
			"no tracepoint. Those flushes are in no count, and their time is part "
			"of the syscall or fault that asked for them");
	if (bpf->bss->seccomp_unseen)
		manifest_warn("unseen-seccomp",
			      "the workload has a seccomp filter, and this kernel cannot tell the "
			      "probes when one runs. The filter's time is counted as user time: "
			      "docs/reference/kernels.md lists kernels that show it");
	take_record = NULL;
}

void probes_begin_slices(void)
{
	bpf->bss->slicer = bpf->bss->recorder_task;
}

void probes_set_frozen_time(int side, int64_t frozen_ns)
{
	__atomic_store_n(&bpf->bss->frozen_ns[side], frozen_ns, __ATOMIC_RELEASE);
}

int probes_adoption_fd(void)
{
	return adoption_fd;
}

bool probes_adopt_self(enum role role, bool from_exec)
{
	return run_program(adoption_fd, role, from_exec);
}

int probes_boundary_fd(void)
{
	return bpf ? bpf_map__fd(bpf->maps.data_boundary) : -1;
}

char *probes_actor_name(uint32_t actor)
{
	const struct actor_name *name = &bpf->bss->asked_name;

	if (!run_program(bpf_program__fd(bpf->progs.name_actor), actor, 0))
		return NULL;
	return text_of("%.*s", (int)sizeof(*name), (const char *)name);
}

void probes_set_tax_period(uint32_t period)
{
	bpf->data->tax_period = period;
}

bool probes_see_syscall_tracer(void)
{
	if (bpf)
		inspect_self();
	return bpf && bpf->bss->syscalls_traced;
}

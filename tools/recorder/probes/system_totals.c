#include "probes/system_totals.h"

#include <bpf/bpf.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/cpus.h"
#include "base/messages.h"
#include "probes/skeleton.h"
#include "symbols/kernel_symbols.h"

typedef json_t *describer(const struct total_key *key);

static struct kerntax_bpf *bpf;
static bool has_locks;

void system_totals_init(struct kerntax_bpf *object)
{
	bpf = object;
}

void system_totals_learn_locks(void)
{
	static bool learnt;
	const struct kernel_layout *layout = kernel_layout();

	if (learnt)
		return;
	learnt = true;
	kernel_symbols_update();
	bpf->bss->sleeping_code = (struct address_range){ layout->sched_start, layout->sched_end };
	bpf->bss->spinning_code = (struct address_range){ layout->lock_start, layout->lock_end };
	/* Modules lie above the image, and all that is allocated lies below it. */
	if (layout->data_start)
		bpf->data->first_named_lock = layout->text_start;
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

		if (cpu_is_online(cpu))
			check(bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.note_run_queue),
						     &run),
			      "find a CPU's run queue");
	}
}

void system_totals_see_locks(void)
{
	has_locks = true;
}

void system_totals_start(void)
{
	if (bpf)
		bpf->bss->system_on = true;
}

void system_totals_stop(void)
{
	if (bpf)
		bpf->bss->system_on = false;
}

bool system_totals_await_work(void)
{
	return __atomic_load_n(&bpf->bss->work_unfinished, __ATOMIC_ACQUIRE) > 0;
}

/* For a kernel that cannot print a symbol for us, as before Linux 5.13. */
static json_t *listed_symbol_at(uint64_t address)
{
	const struct symbol *symbol = kernel_symbol_at(address);

	if (!symbol && kernel_symbols_update())
		symbol = kernel_symbol_at(address);
	return symbol ? json_string(symbol->name) : json_null();
}

/* Null where the kernel has no symbol, and prints the address instead. */
static json_t *symbol_at(uint64_t address)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
	const char *name = bpf->bss->symbol;

	if (!address)
		return json_null();
	check(bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.name_address), &run),
	      "name a kernel symbol");
	if (run.retval)
		return listed_symbol_at(address);
	if (!(isalpha((unsigned char)*name) || *name == '_'))
		return json_null();
	return json_stringn(name, strcspn(name, " ")) ?: json_null();
}

/* As `perf lock contention` prints it. */
static const char *lock_type(uint32_t flags)
{
	static const char *const names[] = {
		[0] = "semaphore",
		[LOCK_SPIN] = "spinlock",
		[LOCK_SPIN | LOCK_READ] = "rwlock:R",
		[LOCK_SPIN | LOCK_WRITE] = "rwlock:W",
		[LOCK_READ] = "rwsem:R",
		[LOCK_WRITE] = "rwsem:W",
		[LOCK_RT] = "rt-mutex",
		[LOCK_RT | LOCK_READ] = "rwlock-rt:R",
		[LOCK_RT | LOCK_WRITE] = "rwlock-rt:W",
		[LOCK_PERCPU | LOCK_READ] = "pcpu-sem:R",
		[LOCK_PERCPU | LOCK_WRITE] = "pcpu-sem:W",
		[LOCK_MUTEX] = "mutex",
	};

	return (flags < COUNT_OF(names) ? names[flags] : NULL) ?: "unknown";
}

static json_t *describe_lock(const struct total_key *key)
{
	static const char *const known[] = {
		[KNOWN_MMAP] = "mmap_lock",
		[KNOWN_SIGNALS] = "siglock",
		[KNOWN_RUN_QUEUE] = "rq_lock",
	};

	return json_pack("{so ss so}", "lock",
			 key->known_lock ? json_string(known[key->known_lock]) :
					   symbol_at(key->lock),
			 "type", lock_type(key->lock_flags), "function", symbol_at(key->function));
}

static json_t *describe_work(const struct total_key *key)
{
	return json_pack("{so}", "function", symbol_at(key->function));
}

static void add_to_key(json_t *row, const char *key, uint64_t amount)
{
	json_int_t sum = json_integer_value(json_object_get(row, key)) + amount;

	check(json_object_set_new(row, key, json_integer(sum)), "add up a total");
}

/* Several addresses can have one name. */
static json_t *row_like(json_t *rows, json_t *fresh)
{
	size_t place;
	json_t *row;

	json_array_foreach(rows, place, row) {
		bool same = true;
		const char *key;
		json_t *value;

		json_object_foreach(fresh, key, value)
			same &= json_equal(value, json_object_get(row, key));
		if (same)
			return row;
	}
	check(json_array_append(rows, fresh), "add up a total");
	return fresh;
}

/* Empty the map into one list of rows for each side. */
static void drain(struct bpf_map *map, describer *describe, json_t **sides, int count)
{
	int cpus = libbpf_num_possible_cpus(), fd = bpf_map__fd(map);
	auto_free struct total *each = allocated(calloc(cpus, sizeof(*each)));
	struct total_key key;

	for (int side = 0; side < count; side++)
		sides[side] = allocated(json_array());
	while (!bpf_map_get_next_key(fd, NULL, &key)) {
		json_auto_t *fresh = allocated(describe(&key));
		struct total sum = {};
		json_t *row;

		check(bpf_map_lookup_elem(fd, &key, each), "read a total");
		check(bpf_map_delete_elem(fd, &key), "clear a total");
		for (int cpu = 0; cpu < cpus; cpu++) {
			sum.count += each[cpu].count;
			sum.time_ns += each[cpu].time_ns;
		}
		if (key.side >= count)
			continue;
		row = row_like(sides[key.side], fresh);
		add_to_key(row, "count", sum.count);
		add_to_key(row, "time_ns", sum.time_ns);
	}
}

/* Each search goes on from the key before, so that it does not start at the first bucket again. */
static void forget_addresses(struct bpf_map *map)
{
	int fd = bpf_map__fd(map);
	uint64_t address, next;

	for (bool more = !bpf_map_get_next_key(fd, NULL, &address); more; address = next) {
		more = !bpf_map_get_next_key(fd, &address, &next);
		check(bpf_map_delete_elem(fd, &address), "forget a work item");
	}
}

void system_totals_take(unsigned int passes, struct run_line *const *lines, int count)
{
	json_t *sides[MAX_SIDES];

	if (passes & IN(PASS_LEDGER)) {
		drain(bpf->maps.work_totals, describe_work, sides, count);
		for (int side = 0; side < count; side++)
			lines[side]->kworkers = sides[side];
		forget_addresses(bpf->maps.queued);
		forget_addresses(bpf->maps.begun);
		bpf->bss->work_unfinished = 0;
	}
	if (passes & IN(PASS_SAMPLE) && has_locks) {
		drain(bpf->maps.lock_totals, describe_lock, sides, count);
		for (int side = 0; side < count; side++)
			lines[side]->locks = sides[side];
	}
}

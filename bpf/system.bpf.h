/* What the probes on locks and work items share. Their totals stay in maps until a run is over. */
#ifndef KERNTAX_SYSTEM_BPF_H
#define KERNTAX_SYSTEM_BPF_H

#include "maps.bpf.h"
#include "system.h"

/* Off while a server starts and stops, and outside an attached recording's window. */
bool system_on;
char symbol[SYMBOL_BYTES];

struct totals {
	__uint(type, BPF_MAP_TYPE_PERCPU_HASH);
	__uint(max_entries, MAX_TOTALS);
	__type(key, struct total_key);
	__type(value, struct total);
};

static __always_inline void add_to_total(void *totals, const struct total_key *key, __u64 count,
					 __u64 time_ns)
{
	struct total *total = bpf_map_lookup_elem(totals, key);

	if (!total) {
		struct total nothing = {};

		bpf_map_update_elem(totals, key, &nothing, BPF_NOEXIST);
		total = bpf_map_lookup_elem(totals, key);
	}
	if (!total) {
		count_loss(LOSS_TOTALS, 1);
		return;
	}
	/* Clang makes an atomic OR of an added 0, and Linux 5.10 has none. */
	if (count)
		__sync_fetch_and_add(&total->count, count);
	if (time_ns)
		__sync_fetch_and_add(&total->time_ns, time_ns);
}

/* These probes are no events to the ledger, which only has to know that it holds their cost. */
static __always_inline void tell_ledger_of_probe(struct thread *t)
{
	struct cpu_state *cpu = only_value(&cpus);

	if (ledger_on && cpu && !cpu->irq)
		t->at.other_probes++;
}

/* Run by the recorder: (address). The kernel knows its modules and data, and may hide kallsyms. */
SEC("raw_tp")
int name_address(__u64 *args)
{
	static const char format[] = "%ps";
	__u64 address = args[0];

	return !HAS_HELPER(snprintf) ||
	       bpf_snprintf(symbol, sizeof(symbol), format, &address, sizeof(address)) < 0;
}

#endif

/*
 * A thread's running totals, and how they are sent.
 *
 * The functions that are not static are verified once for each program, not once for each call.
 * They return an int, and take a thread by its slot: before Linux 5.12 they can take no pointer.
 * Under return thunks a call costs more than booking an event does, so only the rare paths make
 * one. Calls may nest eight deep, and the longest chain here uses all eight.
 */
#ifndef KERNTAX_CELLS_BPF_H
#define KERNTAX_CELLS_BPF_H

#include "maps.bpf.h"

/* 2^64 over the golden ratio, for hashing. */
#define GOLDEN_FACTOR 0x9e3779b97f4a7c15ULL

struct span {
	struct block_header header;
	struct cell cell;
};

static __always_inline __u64 key_of(struct thread *t, __u32 state, __u32 other)
{
	return KEY(state, t->at.cpu, other);
}

static __always_inline __u8 *hint_for(struct thread *t, __u64 key)
{
	return &t->hints[key * (GOLDEN_FACTOR + t->at.hint_salt) >> 56];
}

/* Two busy keys that share a hint would take the slow way for ever, so now and then deal anew. */
static __always_inline void note_lost_hint(struct thread *t)
{
	if (!++t->at.lost_hints)
		t->at.hint_salt = (t->at.hint_salt + 2) * GOLDEN_FACTOR;
}

/* The cell for `key` if its hint is right. Hints are checked, so they are never cleared. */
static __always_inline struct cell *hinted_cell(struct thread *t, __u64 key)
{
	__u64 index = *hint_for(t, key);

	barrier_var(index);
	if (index >= BLOCK_CELLS || index >= t->at.used_cells || t->block.cells[index].key != key)
		return NULL;
	return &t->block.cells[index];
}

/* Send a `lost` row for what was dropped earlier, so that its ticks can be flagged. */
__noinline int send_gap(__u32 slot)
{
	struct thread *t = thread_in(slot);
	struct span gap = {};

	if (!t || !t->at.lost_start_ns)
		return true;
	gap.header.thread = t->record.thread;
	gap.header.side = SIDE_OF(t->record.role);
	gap.header.start_ns = t->at.lost_start_ns;
	gap.header.end_ns = t->at.lost_end_ns;
	gap.cell.key = key_of(t, STATE(KIND_LOST, 0, 0), 0);
	gap.cell.amount = t->at.lost_end_ns - t->at.lost_start_ns;
	gap.cell.count = t->at.lost_events;
	if (!send(&gap, sizeof(gap), sizeof(gap)))
		return false;
	t->at.lost_start_ns = 0;
	t->at.lost_events = 0;
	return true;
}

static __always_inline void widen_gap(struct thread *t, struct block_header *header, __u64 events)
{
	if (!t->at.lost_start_ns)
		t->at.lost_start_ns = header->start_ns;
	t->at.lost_end_ns = header->end_ns;
	t->at.lost_events += events;
	if (events)
		count_loss(LOSS_EVENTS, events);
	else
		count_loss(LOSS_SPANS, 1);
}

/* What an open fault has held back was spent in this block. The last cell is kept for it. */
static __always_inline void add_open_fault(struct thread *t)
{
	__u64 index = t->at.used_cells;

	barrier_var(index);
	if (!t->at.fault_probes || index >= BLOCK_CELLS)
		return;
	t->block.cells[index] = (struct cell){ key_of(t, t->at.fault_state, 0), t->at.fault_ns, 0,
					       t->at.fault_probes };
	t->at.used_cells = index + 1;
	t->at.fault_ns = 0;
	t->at.fault_probes = 0;
}

/* Send the cells, and start an empty block where they end. */
__noinline int send_block(__u32 slot)
{
	struct thread *t = thread_in(slot);
	__u64 bytes, events = 0;

	if (!t)
		return 0;
	add_open_fault(t);
	if (t->at.used_cells) {
		t->block.header.type = RECORD_BLOCK;
		t->block.header.thread = t->record.thread;
		t->block.header.side = SIDE_OF(t->record.role);
		t->block.header.end_ns = t->at.since_ns;
		bytes = offsetof(struct block, cells) + t->at.used_cells * sizeof(struct cell);
		if (!send_gap(slot) || !send(&t->block, bytes, sizeof(t->block))) {
			for (__u32 i = 0; i < BLOCK_CELLS && i < ONCE(t->at.used_cells); i++)
				events += t->block.cells[i].count;
			widen_gap(t, &t->block.header, events);
		}
	}
	t->at.used_cells = 0;
	t->block.header.start_ns = t->at.since_ns;
	return 0;
}

/* Point the hint for `key` at its cell, which is made if there is none. */
__noinline int find_cell(__u32 slot, __u64 key)
{
	struct thread *t = thread_in(slot);
	__u64 index;

	if (!t)
		return 0;
	for (index = 0; index < BLOCK_CELLS && index < ONCE(t->at.used_cells); index++) {
		if (t->block.cells[index].key == key) {
			note_lost_hint(t);
			*hint_for(t, key) = index;
			return 0;
		}
	}
	if (t->at.used_cells >= BLOCK_CELLS - 1)
		send_block(slot);
	index = ONCE(t->at.used_cells);
	barrier_var(index);
	if (index < BLOCK_CELLS) {
		t->block.cells[index] = (struct cell){ .key = key };
		t->at.used_cells = index + 1;
		*hint_for(t, key) = index;
	}
	return 0;
}

__noinline int send_span(__u32 slot, __u64 key, __u64 amount, __u32 count, __u32 probes)
{
	struct thread *t = thread_in(slot);
	struct span span = { .cell = { key, amount, count, probes } };

	if (!t)
		return 0;
	span.header.thread = t->record.thread;
	span.header.side = SIDE_OF(t->record.role);
	span.header.start_ns = t->at.since_ns;
	span.header.end_ns = t->at.since_ns + amount;
	if (!send_gap(slot) || !send(&span, sizeof(span), sizeof(span)))
		widen_gap(t, &span.header, count);
	return 0;
}

static __always_inline void increase(struct cell *cell, __u64 amount, __u32 count, __u32 probes)
{
	cell->amount += amount;
	cell->count += count;
	cell->probes += probes;
}

__noinline int add_to_unhinted_cell(__u32 slot, __u64 key, __u64 amount, __u32 count, __u32 probes)
{
	struct thread *t = thread_in(slot);
	struct cell *cell;

	if (!t)
		return 0;
	find_cell(slot, key);
	cell = hinted_cell(t, key);
	if (cell)
		increase(cell, amount, count, probes);
	return 0;
}

static __always_inline void add_to_cell(struct thread *t, __u64 key, __u64 amount, __u32 count,
					__u32 probes)
{
	struct cell *cell = hinted_cell(t, key);

	if (cell)
		increase(cell, amount, count, probes);
	else
		add_to_unhinted_cell(t->at.slot, key, amount, count, probes);
}

/* Book the time up to `until_ns` under `key`. */
static __always_inline void book(struct thread *t, __u64 key, __u64 until_ns, __u32 count,
				 __u32 probes)
{
	__u64 time_ns = until_ns > t->at.since_ns ? until_ns - t->at.since_ns : 0;

	if (t->at.spanning)
		send_span(t->at.slot, key, time_ns, count, probes);
	else
		add_to_cell(t, key, time_ns, count, probes);
	t->at.since_ns += time_ns;
}

/* Count one event that takes no time of its own. */
static __always_inline void count_one(struct thread *t, __u64 key)
{
	book(t, key, 0, 1, 0);
}

#endif

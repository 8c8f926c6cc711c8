#include "symbols/held_samples.h"

#include <stdio.h>
#include <stdlib.h>
#include <uthash.h>

#include "base/messages.h"
#include "rows.h"
#include "symbols/jit_map.h"

/* Millions of samples. Beyond it, they are stored with the names that are known so far. */
#define MAX_HELD_BYTES (512 << 20)

/* The held stacks share their callers, as a tree. */
struct held_frame {
	UT_hash_handle hh;
	struct frame frame;
	struct place {
		struct held_frame *caller;
		struct jit_site *site;
		uint32_t name, module, offset, kind;
	} place;
};

struct held_sample {
	struct sample_row row;
	struct held_frame *leaf;
	char process[COMM_BYTES + 1];
};

static struct held_frame *tree;
static struct held_sample *samples;
static size_t count, capacity;

static struct held_frame *callee_of(struct held_frame *caller, const struct frame *frame)
{
	struct place place = { caller,	      frame->site,   frame->name,
			       frame->module, frame->offset, frame->kind };
	struct held_frame *held;

	HASH_FIND(hh, tree, &place, sizeof(place), held);
	if (!held) {
		held = allocated(calloc(1, sizeof(*held)));
		held->frame = *frame;
		held->place = place;
		HASH_ADD(hh, tree, place, sizeof(place), held);
	}
	return held;
}

void store_or_hold_sample(struct sample_row row, const char *process, const struct frame *frames,
			  size_t depth)
{
	struct held_sample sample = { .row = row };
	bool is_generated = false;

	for (size_t i = 0; i < depth; i++)
		is_generated |= frames[i].site != NULL;
	if (!is_generated) {
		store_sample(row, process, frames, depth);
		return;
	}
	snprintf(sample.process, sizeof(sample.process), "%s", process);
	while (depth--)
		sample.leaf = callee_of(sample.leaf, &frames[depth]);
	if (count == capacity) {
		capacity = 2 * capacity + 1024;
		samples = allocated(reallocarray(samples, capacity, sizeof(sample)));
	}
	samples[count++] = sample;
	if (count * sizeof(sample) + HASH_COUNT(tree) * sizeof(*tree) > MAX_HELD_BYTES)
		store_held_samples();
}

static void store_held(const struct held_sample *sample)
{
	struct frame frames[MAX_DEPTH];
	size_t depth = 0;

	for (const struct held_frame *held = sample->leaf; held; held = held->place.caller) {
		const struct jit_site *site = held->frame.site;
		struct symbol *symbol = site ? jit_site_symbol(site, sample->row.time_ns) : NULL;

		frames[depth++] =
			symbol ? frame_of(FRAME_USER, symbol, JIT_MODULE, 0) : held->frame;
	}
	store_sample(sample->row, sample->process, frames, depth);
}

void store_held_samples(void)
{
	struct held_frame *held = tree, *next;

	jit_maps_settle();
	for (size_t i = 0; i < count; i++)
		store_held(&samples[i]);
	count = 0;
	HASH_CLEAR(hh, tree);
	for (; held; held = next) {
		next = held->hh.next;
		free(held);
	}
}

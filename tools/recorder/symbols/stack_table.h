/* Named stacks, and the samples that refer to them, as they go into the recording. */
#ifndef KERNTAX_STACK_TABLE_H
#define KERNTAX_STACK_TABLE_H

#include "store/format.h"
#include "symbols/symbols.h"

struct jit_site;

struct frame {
	enum frame_kind kind;
	uint32_t name;
	uint32_t module;
	uint32_t offset;
	bool is_outermost; /* a function that only ever runs at or next to a stack's root */
	bool in_libc;
	struct jit_site *site; /* in generated code, which gets its name later */
};

/* Without a symbol, the frame is named after its module. */
struct frame frame_of(enum frame_kind kind, struct symbol *symbol, const char *module,
		      uint32_t offset);
/* Fills in the row's stack, leaf offset and SAMPLE_CUT_SHORT. `frames` has the leaf first. */
void store_sample(struct sample_row row, const char *process, const struct frame *frames,
		  size_t depth);

#endif

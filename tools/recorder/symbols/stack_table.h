/* Named stacks, and the samples that refer to them, as they go into the recording. */
#ifndef KERNTAX_STACK_TABLE_H
#define KERNTAX_STACK_TABLE_H

#include "rows.h"
#include "store/format.h"
#include "symbols/symbols.h"

#define MAX_USER_DEPTH 1024
#define MAX_DEPTH (KERNEL_FRAMES + MAX_USER_DEPTH)

struct jit_site;

struct frame {
	enum frame_kind kind;
	uint32_t name;
	uint32_t module;
	uint32_t offset;
	bool is_root; /* a function that never has a caller */
	bool is_near_root;
	bool in_libc;
	struct jit_site *site; /* in generated code, which gets its name later */
};

/* Without a symbol, the frame is named after its module. */
struct frame frame_of(enum frame_kind kind, struct symbol *symbol, const char *module,
		      uint32_t offset);
/* By its names, for a stack that perf has unwound. `frames` has the leaf first. */
bool seems_cut_short(const struct frame *frames, size_t depth);
/* Fills in the row's stack and leaf offset. */
void store_sample(struct sample_row row, const char *process, const struct frame *frames,
		  size_t depth);

#endif

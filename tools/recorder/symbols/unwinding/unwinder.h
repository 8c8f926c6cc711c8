/* From a sample's registers and its copy of the stack, to the frames of its user stack. */
#ifndef KERNTAX_UNWINDER_H
#define KERNTAX_UNWINDER_H

#include "rows.h"
#include "symbols/stack_table.h"

/* Which word of the stack has the leaf's return address, where its code has told; or NO_WORD. */
struct leaf_hint {
	int word;
	bool overrules; /* the leaf's own rules, which in a thunk are wrong */
};

/*
 * `frames` has the leaf. Adds its callers, up to MAX_USER_DEPTH in all, and returns how many frames
 * there are. `is_whole`: the last of them is known to have no caller.
 */
size_t unwind(const struct sample_record *sample, struct leaf_hint hint, struct frame *frames,
	      bool *is_whole);

#endif

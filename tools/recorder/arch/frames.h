/* What the unwinder knows of the architecture's registers, calls and stack frames. */
#ifndef KERNTAX_FRAMES_H
#define KERNTAX_FRAMES_H

#include <stdbool.h>
#include <stdint.h>

#include "rows.h"

#define NO_WORD (-1)

/* Registers have DWARF's numbers. A frame pointer points at the last one and a return address. */
struct frame_abi {
	unsigned int word_bytes;
	unsigned int stack_pointer, frame_pointer, instruction_pointer;
	uint32_t sampled;   /* a bit for each register that a sample has */
	uint32_t preserved; /* and for each that a call leaves as it was */
	/* Which word of the stack has the return address while Python's trampoline is in its call.
	 */
	int python_trampoline_word;
};

const struct frame_abi *arch_frame_abi(const struct user_context *context);

/*
 * For code without rules. If the next instruction shows that the function's frame is not set up,
 * which word of the stack has its return address. Otherwise NO_WORD.
 */
int arch_word_before_frame(const struct user_context *context);
/*
 * Whether a call comes just before `top_word`, the address on top of the stack. `callee` is where
 * it goes, or 0 if it is indirect.
 */
bool arch_top_word_follows_call(const struct user_context *context, uint64_t top_word,
				uint64_t *callee);

#endif

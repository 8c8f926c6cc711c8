/* What the unwinder knows of the architecture's registers, calls and stack frames. */
#ifndef KERNTAX_FRAMES_H
#define KERNTAX_FRAMES_H

#include <stdbool.h>
#include <stdint.h>

#include "rows.h"

/* In place of the number of the stack's word that has a return address. */
#define NO_WORD (-1)
#define IN_LINK_REGISTER (-2)

/* Registers have DWARF's numbers. A frame pointer points at the last one and a return address. */
struct frame_abi {
	unsigned int word_bytes;
	unsigned int stack_pointer, frame_pointer, instruction_pointer;
	/* 0 for none. With one, that pair of words may lie anywhere in its function's frame. */
	unsigned int link_register;
	uint32_t sampled;   /* a bit for each register that a sample has */
	uint32_t preserved; /* and for each that a call leaves as it was */
	int fresh_word;	    /* where a call leaves its return address */
	/* Which word of the stack has the return address while Python's trampoline is in its call.
	 */
	int python_trampoline_word;
	/* Where the trampoline of signals has no rules: the offset of the saved registers from its
	 * stack pointer. The next instruction's address follows them. */
	unsigned int signal_registers;
};

const struct frame_abi *arch_frame_abi(const struct user_context *context);
/* A saved return address, without the signature or marks that it may carry. */
uint64_t arch_code_address(const struct frame_abi *abi, uint64_t saved);

/*
 * For code without rules. If the next instruction shows that the function's frame is not set up,
 * which word of the stack has its return address. Otherwise NO_WORD.
 */
int arch_word_before_frame(const struct user_context *context);
/*
 * Whether a call comes just before `top_word`, the address in the ABI's fresh word. `callee` is
 * where it goes, or 0 if it is indirect.
 */
bool arch_top_word_follows_call(const struct user_context *context, uint64_t top_word,
				uint64_t *callee);

#endif

/* A thread's registers in one of its frames, and the step to its caller's by the frame's rules. */
#ifndef KERNTAX_FRAME_STATE_H
#define KERNTAX_FRAME_STATE_H

#include "arch/frames.h"
#include "symbols/unwinding/frame_rules.h"
#include "symbols/unwinding/stack_copies.h"

struct frame_state {
	const struct frame_abi *abi;
	const struct stack_copy *stack;
	uint64_t address; /* of the next instruction */
	uint64_t registers[USER_REGISTERS];
	uint32_t known;		     /* a bit for each register */
	bool stack_pointer_is_guess; /* the callee had no rules, and its frame may be larger */
};

static inline bool frame_state_register(const struct frame_state *state, uint64_t number,
					uint64_t *value)
{
	if (number >= USER_REGISTERS || !(state->known >> number & 1))
		return false;
	*value = state->registers[number];
	return true;
}

static inline bool frame_state_word(const struct frame_state *state, uint64_t address,
				    uint64_t *value)
{
	return stack_copy_read(state->stack, address, state->abi->word_bytes, value);
}

/* False, with the state unchanged, if the return address is not in what was copied. */
bool frame_state_step(struct frame_state *state, const struct frame_rules *rules);

#endif

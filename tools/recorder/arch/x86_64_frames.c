/* The registers' numbers are from the System V ABI's supplements for AMD64 and for Intel386. */
#include <string.h>

#include "arch/frames.h"

#define BIT(number) (1U << (number))

#define PUSH_BP 0x55
#define RETURN 0xc3
#define RETURN_AND_POP 0xc2
#define CALL_RELATIVE 0xe8
#define INDIRECT 0xff /* a call or a jump, by the middle bits of the next byte */

static const struct frame_abi wide = {
	.word_bytes = 8,
	.stack_pointer = 7,
	.frame_pointer = 6,
	.instruction_pointer = 16,
	.sampled = 0xffff,
	.preserved = BIT(3) | BIT(6) | BIT(7) | BIT(12) | BIT(13) | BIT(14) | BIT(15),
	.python_trampoline_word = 1,
};

static const struct frame_abi narrow = {
	.word_bytes = 4,
	.stack_pointer = 4,
	.frame_pointer = 5,
	.instruction_pointer = 8,
	.sampled = 0xff,
	.preserved = BIT(3) | BIT(4) | BIT(5) | BIT(6) | BIT(7),
	.python_trampoline_word = NO_WORD,
};

const struct frame_abi *arch_frame_abi(const struct user_context *context)
{
	return context->is_32_bit ? &narrow : &wide;
}

uint64_t arch_code_address(const struct frame_abi *abi, uint64_t saved)
{
	return saved;
}

int arch_word_before_frame(const struct user_context *context)
{
	const uint8_t *next = context->code + 1;
	const uint8_t *move = next + !context->is_32_bit;

	/* Also a jump through the GOT, as in a PLT. */
	if (next[0] == PUSH_BP || next[0] == RETURN || next[0] == RETURN_AND_POP ||
	    (next[0] == INDIRECT && next[1] == 0x25))
		return 0;
	/* The two ways to write `mov %rsp, %rbp`. */
	if (next[-1] == PUSH_BP && (!memcmp(move, "\x89\xe5", 2) || !memcmp(move, "\x8b\xec", 2)))
		return 1;
	return NO_WORD;
}

/* From its opcode on. 0 if these bytes are not an indirect call. */
static int length_of_indirect_call(const uint8_t *code, int room)
{
	int mode = code[1] >> 6, base = code[1] & 7;
	bool has_index = mode != 3 && base == 4;

	if (code[0] != INDIRECT || (code[1] >> 3 & 7) != 2 || (has_index && room < 3))
		return 0;
	if (has_index)
		base = code[2] & 7;
	return 2 + has_index + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

bool arch_top_word_follows_call(const struct user_context *context, uint64_t top_word,
				uint64_t *callee)
{
	const uint8_t *end = context->before_top_word + sizeof(context->before_top_word);
	int32_t distance;

	*callee = 0;
	if (end[-5] == CALL_RELATIVE) {
		memcpy(&distance, end - sizeof(distance), sizeof(distance));
		*callee = top_word + distance;
		return true;
	}
	for (int length = 2; length <= 7; length++)
		if (length_of_indirect_call(end - length, length) == length)
			return true;
	return false;
}

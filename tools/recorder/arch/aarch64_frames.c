/* The registers' numbers are from "DWARF for the Arm Architecture", 64-bit and 32-bit. */
#include <signal.h>
#include <stddef.h>
#include <string.h>

#include "arch/frames.h"

#define BITS(first, last) (~0U >> (31 - (last)) & ~0U << (first))
#define UNSAMPLED 31 /* in a 32-bit task */

#define SET_FRAME_POINTER 0x910003fd /* mov x29, sp */

static const struct frame_abi wide = {
	.word_bytes = 8,
	.stack_pointer = 31,
	.frame_pointer = 29,
	.instruction_pointer = 32,
	.link_register = 30,
	.sampled = BITS(0, 31),
	.preserved = BITS(19, 31),
	.fresh_word = IN_LINK_REGISTER,
	.python_trampoline_word = NO_WORD,
	.signal_registers = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs),
};

/* Compilers and instruction sets disagree on the frame pointer here, so only rules are followed. */
static const struct frame_abi narrow = {
	.word_bytes = 4,
	.stack_pointer = 13,
	.frame_pointer = UNSAMPLED,
	.instruction_pointer = 15,
	.link_register = 14,
	.sampled = BITS(0, 14),
	.preserved = BITS(4, 11) | BITS(13, 14),
	.fresh_word = NO_WORD,
	.python_trampoline_word = NO_WORD,
};

const struct frame_abi *arch_frame_abi(const struct user_context *context)
{
	return context->is_32_bit ? &narrow : &wide;
}

/* XPACLRI knows which bits this machine signs, and does nothing where none are. */
uint64_t arch_code_address(const struct frame_abi *abi, uint64_t saved)
{
	register uint64_t link __asm__("x30") = saved;

	__asm__("hint #7" : "+r"(link));
	return abi == &narrow ? saved & ~1ULL /* Thumb's mark */ : link;
}

static bool is_outside_frame(uint32_t instruction)
{
	static const struct {
		uint32_t mask, bits;
	} forms[] = {
		{ 0xffffffff, 0xd65f03c0 }, /* ret */
		{ 0xfffffbff, 0xd65f0bff }, /* retaa, retab */
		{ 0xffffff3f, 0xd503233f }, /* paciasp, pacibsp, autiasp, autibsp */
		{ 0xffffffff, 0xd503245f }, /* bti c */
		{ 0xffc07fff, 0xa9807bfd }, /* stp x29, x30, [sp, #-size]! */
		{ 0xffffffff, SET_FRAME_POINTER },
	};

	for (size_t i = 0; i < sizeof(forms) / sizeof(*forms); i++)
		if ((instruction & forms[i].mask) == forms[i].bits)
			return true;
	return false;
}

int arch_word_before_frame(const struct user_context *context)
{
	uint32_t next;

	memcpy(&next, context->code + 1, sizeof(next));
	return !context->is_32_bit && is_outside_frame(next) ? IN_LINK_REGISTER : NO_WORD;
}

bool arch_top_word_follows_call(const struct user_context *context, uint64_t top_word,
				uint64_t *callee)
{
	uint32_t call;

	memcpy(&call, context->before_top_word + sizeof(call), sizeof(call));
	*callee = 0;
	if (call >> 26 == 0x25) { /* bl */
		*callee = top_word - sizeof(call) + ((int32_t)(call << 6) >> 4);
		return true;
	}
	return (call & 0xfefff000) == 0xd63f0000; /* blr, with or without authentication */
}

/* The input is a program of the workload's, and also the stack on which its rules are followed. */
#include <sys/param.h>

#include "surroundings.h"
#include "symbols/elf_reading.h"
#include "symbols/unwinding/frame_state.h"

#define STACK_ADDRESS 0x10000
#define HIGHEST_CODE_ADDRESS 0x800
#define STEPS 3

static void copy_stack(const uint8_t *bytes, size_t size)
{
	size_t copied = MIN(size, PIECE_BYTES);
	struct stack_piece *piece = allocated(calloc(1, sizeof(*piece)));

	piece->address = STACK_ADDRESS;
	piece->size = copied;
	memcpy(piece->bytes, bytes + size - copied, copied);
	stack_copies_add(piece);
}

static void follow(const struct frame_rules *rules, uint64_t address, bool is_32_bit)
{
	static const struct sample_record sample;
	const struct frame_abi *abi =
		arch_frame_abi(&(struct user_context){ .is_32_bit = is_32_bit });
	struct frame_state state = { abi, stack_copy_of(&sample), address, .known = abi->sampled };

	for (int i = 0; i < USER_REGISTERS; i++)
		state.registers[i] = STACK_ADDRESS + 8 * i;
	for (int i = 0; i < STEPS && frame_state_step(&state, rules); i++)
		assert(state.known >> abi->stack_pointer & 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct frame_table *table = frame_table_new();
	struct frame_rules rules;
	Elf *elf;

	empty_the_file();
	append_to_the_file(bytes, size);
	elf = elf_open(the_file());
	if (elf)
		frame_table_add_file(table, elf);
	elf_end(elf);
	copy_stack(bytes, size);
	for (uint64_t address = 0; address < HIGHEST_CODE_ADDRESS; address += 3)
		if (frame_rules_at(table, address, &rules))
			follow(&rules, address, address & 1);
	stack_copies_clear();
	frame_table_free(table);
	return 0;
}

#include "symbols/unwinding/frame_rules.h"

#include <dwarf.h>
#include <sys/param.h>

/* Compilers nest DW_CFA_remember_state one deep. */
#define MAX_REMEMBERED 8
/* arm64's DW_CFA_AARCH64_negate_ra_state and its twin. Every address is stripped, signed or not. */
#define SIGNS_RETURN_ADDRESS 0x2d
#define SIGNS_RETURN_ADDRESS_WITH_PC 0x2c

struct machine {
	const struct frame_entry *entry;
	uint64_t location;
	struct frame_rules *rules;
	struct frame_rules initial, remembered[MAX_REMEMBERED];
	size_t depth;
};

/* No stack is found through a vector register, so their rules are dropped. */
static void set_rule(struct machine *machine, uint64_t column, struct rule rule)
{
	if (column < USER_REGISTERS)
		machine->rules->registers[column] = rule;
}

static void restore(struct machine *machine, uint64_t column)
{
	if (column < USER_REGISTERS)
		set_rule(machine, column, machine->initial.registers[column]);
}

static struct rule offset_rule(const struct machine *machine, enum rule_type type,
			       uint64_t factored)
{
	return (struct rule){ .type = type, .offset = factored * machine->entry->data_factor };
}

static struct rule register_rule(uint64_t source, uint64_t offset)
{
	return (struct rule){ .type = RULE_IN_REGISTER,
			      .source = MIN(source, USER_REGISTERS),
			      .offset = offset };
}

static struct rule expression_rule(enum rule_type type, struct cursor *program)
{
	struct cursor bytes = take_bytes(program, take_uleb(program));

	return (struct rule){ .type = type,
			      .expression_bytes = cursor_left(&bytes),
			      .expression = bytes.at };
}

/* For the instructions whose first operand is the register that they give a rule. */
static struct rule take_rule(const struct machine *machine, uint8_t code, struct cursor *program)
{
	switch (code) {
	case DW_CFA_undefined:
		return (struct rule){ .type = RULE_UNDEFINED };
	case DW_CFA_same_value:
		return (struct rule){ .type = RULE_SAME };
	case DW_CFA_register:
		return register_rule(take_uleb(program), 0);
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return offset_rule(machine, RULE_AT_OFFSET,
				   take_leb128(program, code == DW_CFA_offset_extended_sf));
	case DW_CFA_GNU_negative_offset_extended:
		return offset_rule(machine, RULE_AT_OFFSET, -take_uleb(program));
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return offset_rule(machine, RULE_IS_OFFSET,
				   take_leb128(program, code == DW_CFA_val_offset_sf));
	case DW_CFA_expression:
		return expression_rule(RULE_AT_EXPRESSION, program);
	case DW_CFA_val_expression:
		return expression_rule(RULE_IS_EXPRESSION, program);
	}
	cursor_fail(program);
	return (struct rule){};
}

static uint64_t take_cfa_offset(const struct machine *machine, struct cursor *program,
				bool factored)
{
	return factored ? take_sleb(program) * machine->entry->data_factor : take_uleb(program);
}

/* Hand-written assembly goes back to a register after an expression, and means the old offset. */
static void define_cfa(struct machine *machine, uint8_t code, struct cursor *program)
{
	struct frame_rules *rules = machine->rules;
	uint64_t source = rules->cfa.source;

	if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_sf || code == DW_CFA_def_cfa_register)
		source = take_uleb(program);
	if (code != DW_CFA_def_cfa_register)
		rules->last_cfa_offset = take_cfa_offset(machine, program,
							 code == DW_CFA_def_cfa_sf ||
								 code == DW_CFA_def_cfa_offset_sf);
	if (rules->cfa.type == RULE_IN_REGISTER ||
	    (code != DW_CFA_def_cfa_offset && code != DW_CFA_def_cfa_offset_sf))
		rules->cfa = register_rule(source, rules->last_cfa_offset);
}

static void run_instruction(struct machine *machine, struct cursor *program)
{
	uint8_t code = take_unsigned(program, 1), operand = code & 0x3f;
	uint64_t column;

	switch (code & 0xc0 ?: code) {
	case DW_CFA_nop:
	case SIGNS_RETURN_ADDRESS:
	case SIGNS_RETURN_ADDRESS_WITH_PC:
		break;
	case DW_CFA_advance_loc:
		machine->location += operand * machine->entry->code_factor;
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		machine->location += take_unsigned(program, 1 << (code - DW_CFA_advance_loc1)) *
				     machine->entry->code_factor;
		break;
	case DW_CFA_offset:
		set_rule(machine, operand,
			 offset_rule(machine, RULE_AT_OFFSET, take_uleb(program)));
		break;
	case DW_CFA_restore:
		restore(machine, operand);
		break;
	case DW_CFA_restore_extended:
		restore(machine, take_uleb(program));
		break;
	case DW_CFA_remember_state:
		if (machine->depth == MAX_REMEMBERED)
			cursor_fail(program);
		else
			machine->remembered[machine->depth++] = *machine->rules;
		break;
	case DW_CFA_restore_state:
		if (machine->depth)
			*machine->rules = machine->remembered[--machine->depth];
		else
			cursor_fail(program);
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		define_cfa(machine, code, program);
		break;
	case DW_CFA_def_cfa_expression:
		machine->rules->cfa = expression_rule(RULE_IS_EXPRESSION, program);
		break;
	case DW_CFA_GNU_args_size:
		take_uleb(program);
		break;
	default:
		column = take_uleb(program);
		set_rule(machine, column, take_rule(machine, code, program));
	}
}

static bool run_up_to(struct machine *machine, struct cursor program, uint64_t address)
{
	while (cursor_left(&program) && machine->location <= address)
		run_instruction(machine, &program);
	return !program.failed;
}

bool frame_rules_at(const struct frame_table *table, uint64_t address, struct frame_rules *rules)
{
	struct frame_entry entry;
	struct machine machine;

	if (!frame_table_entry_at(table, address, &entry) || entry.return_column >= USER_REGISTERS)
		return false;
	*rules = (struct frame_rules){ .return_column = entry.return_column,
				       .is_signal_frame = entry.is_signal_frame };
	machine.entry = &entry;
	machine.location = entry.start;
	machine.rules = rules;
	machine.initial = *rules;
	machine.depth = 0;
	if (!run_up_to(&machine, entry.common_program, address))
		return false;
	machine.initial = *rules;
	if (!run_up_to(&machine, entry.program, address))
		return false;
	for (int i = 0; i < USER_REGISTERS; i++)
		rules->changed |= (uint32_t)(rules->registers[i].type != RULE_SAME) << i;
	return rules->cfa.type != RULE_SAME;
}

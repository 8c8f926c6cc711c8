#include "symbols/unwinding/frame_state.h"

#include <dwarf.h>

#define MAX_OPERANDS 16
#define MAX_OPERATIONS 64

/* A DWARF expression as it runs. Any fault fails `code`. */
struct evaluation {
	const struct frame_state *state;
	struct cursor code;
	uint64_t operands[MAX_OPERANDS];
	size_t depth;
};

static uint64_t in_word(const struct frame_state *state, uint64_t value)
{
	return state->abi->word_bytes == 4 ? (uint32_t)value : value;
}

static void push(struct evaluation *e, uint64_t value)
{
	if (e->depth == MAX_OPERANDS)
		cursor_fail(&e->code);
	else
		e->operands[e->depth++] = value;
}

static uint64_t pop(struct evaluation *e)
{
	return e->depth ? e->operands[--e->depth] : cursor_fail(&e->code);
}

static uint64_t peek(struct evaluation *e, uint64_t below)
{
	return below < e->depth ? e->operands[e->depth - 1 - below] : cursor_fail(&e->code);
}

static void push_register(struct evaluation *e, uint64_t number)
{
	uint64_t value = e->state->address;

	/* A PLT's rule depends on how far into its stub the thread is. */
	if (number != e->state->abi->instruction_pointer &&
	    !frame_state_register(e->state, number, &value))
		cursor_fail(&e->code);
	push(e, value + take_sleb(&e->code));
}

static uint64_t combine(struct evaluation *e, uint8_t operation)
{
	uint64_t b = pop(e), a = pop(e);

	switch (operation) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return (int64_t)a < (int64_t)b;
	case DW_OP_le:
		return (int64_t)a <= (int64_t)b;
	case DW_OP_gt:
		return (int64_t)a > (int64_t)b;
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	}
	return cursor_fail(&e->code);
}

/* The operations of DWARF 5, section 2.5.1, that frames' rules use. None of them branches. */
static void operate(struct evaluation *e)
{
	uint8_t operation = take_unsigned(&e->code, 1);
	uint64_t value = 0;

	switch (operation) {
	case DW_OP_lit0 ... DW_OP_lit31:
		push(e, operation - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_const8s: /* an unsigned and a signed one for each size */
		push(e, ((operation - DW_OP_const1u) % 2 ? take_signed : take_unsigned)(
				&e->code, 1 << (operation - DW_OP_const1u) / 2));
		break;
	case DW_OP_constu:
	case DW_OP_consts:
		push(e, take_leb128(&e->code, operation == DW_OP_consts));
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(e, operation - DW_OP_breg0);
		break;
	case DW_OP_bregx:
		push_register(e, take_uleb(&e->code));
		break;
	case DW_OP_deref:
		if (!frame_state_word(e->state, in_word(e->state, pop(e)), &value))
			cursor_fail(&e->code);
		push(e, value);
		break;
	case DW_OP_plus_uconst:
		value = take_uleb(&e->code);
		push(e, pop(e) + value);
		break;
	case DW_OP_dup:
	case DW_OP_over:
		push(e, peek(e, operation == DW_OP_over));
		break;
	case DW_OP_drop:
		pop(e);
		break;
	case DW_OP_nop:
		break;
	default:
		push(e, combine(e, operation));
	}
}

/* A register's expression starts with the CFA as its operand. The CFA's own has `cfa` NULL. */
static bool evaluate(const struct frame_state *state, const struct rule *rule, const uint64_t *cfa,
		     uint64_t *value)
{
	struct evaluation e = { .state = state,
				.code = { rule->expression,
					  rule->expression + rule->expression_bytes, false } };

	if (cfa)
		push(&e, *cfa);
	for (int i = 0; i < MAX_OPERATIONS && cursor_left(&e.code); i++)
		operate(&e);
	*value = in_word(state, pop(&e));
	return !e.code.failed && !cursor_left(&e.code);
}

static bool find_cfa(const struct frame_state *state, const struct rule *rule, uint64_t *cfa)
{
	if (rule->type == RULE_IS_EXPRESSION)
		return evaluate(state, rule, NULL, cfa);
	if (!frame_state_register(state, rule->source, cfa))
		return false;
	*cfa = in_word(state, *cfa + rule->offset);
	return true;
}

/* From the frame pointer, if the rules save it and the return address as a frame's record. */
static bool find_cfa_by_record(const struct frame_state *state, const struct frame_rules *rules,
			       uint64_t *cfa)
{
	const struct frame_abi *abi = state->abi;
	const struct rule *pointer = &rules->registers[abi->frame_pointer];
	const struct rule *link = &rules->registers[abi->link_register];

	if (pointer->type != RULE_AT_OFFSET || link->type != RULE_AT_OFFSET ||
	    link->offset != pointer->offset + abi->word_bytes ||
	    !frame_state_register(state, abi->frame_pointer, cfa))
		return false;
	*cfa -= pointer->offset;
	return true;
}

static bool recover(const struct frame_state *state, int number, const struct rule *rule,
		    uint64_t cfa, uint64_t *value)
{
	uint64_t place = in_word(state, cfa + rule->offset);

	switch (rule->type) {
	case RULE_AT_OFFSET:
		/* In an epilogue, the rule still names the place that a register was popped from.
		 */
		return frame_state_word(state, place, value) ||
		       (place < state->registers[state->abi->stack_pointer] &&
			frame_state_register(state, number, value));
	case RULE_IS_OFFSET:
		*value = place;
		return true;
	case RULE_IN_REGISTER:
		return frame_state_register(state, rule->source, value);
	case RULE_AT_EXPRESSION:
		return evaluate(state, rule, &cfa, &place) && frame_state_word(state, place, value);
	case RULE_IS_EXPRESSION:
		return evaluate(state, rule, &cfa, value);
	}
	return false;
}

bool frame_state_step(struct frame_state *state, const struct frame_rules *rules)
{
	struct frame_state caller = *state;
	uint64_t cfa;

	if (!(state->stack_pointer_is_guess && find_cfa_by_record(state, rules, &cfa)) &&
	    !find_cfa(state, &rules->cfa, &cfa))
		return false;
	caller.stack_pointer_is_guess = false;
	caller.known |= 1U << state->abi->stack_pointer;
	caller.registers[state->abi->stack_pointer] = cfa;
	caller.known &= state->abi->preserved & ~rules->changed;
	for (uint32_t left = rules->changed; left; left &= left - 1) {
		int number = __builtin_ctz(left);

		if (recover(state, number, &rules->registers[number], cfa,
			    &caller.registers[number]))
			caller.known |= 1U << number;
	}
	if (!(caller.known >> state->abi->stack_pointer & 1) ||
	    !frame_state_register(&caller, rules->return_column, &caller.address))
		return false;
	caller.address = arch_code_address(state->abi, caller.address);
	*state = caller;
	return true;
}

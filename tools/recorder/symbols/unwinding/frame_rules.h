/* How to get from an address in a function to its caller's registers: DWARF 5, section 6.4. */
#ifndef KERNTAX_FRAME_RULES_H
#define KERNTAX_FRAME_RULES_H

#include "rows.h"
#include "symbols/unwinding/frame_table.h"

/* The CFA is the stack pointer as it was before the call. */
enum rule_type {
	RULE_SAME,
	RULE_UNDEFINED,
	RULE_AT_OFFSET, /* saved at the CFA plus `offset` */
	RULE_IS_OFFSET,
	RULE_IN_REGISTER, /* `source`, plus `offset` */
	RULE_AT_EXPRESSION,
	RULE_IS_EXPRESSION,
};

struct rule {
	uint8_t type;
	uint8_t source;
	uint32_t expression_bytes;
	union {
		uint64_t offset;
		const uint8_t *expression;
	};
};

struct frame_rules {
	struct rule cfa; /* RULE_IN_REGISTER or RULE_IS_EXPRESSION */
	uint64_t last_cfa_offset;
	uint32_t changed; /* a bit for each register whose rule is not RULE_SAME */
	uint8_t return_column;
	bool is_signal_frame;
	struct rule registers[USER_REGISTERS];
};

/* False if the table has no entry for the address, or a malformed one. */
bool frame_rules_at(const struct frame_table *table, uint64_t address, struct frame_rules *rules);

#endif

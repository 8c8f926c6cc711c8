/* rules FILE: for each address on standard input, the recorder's rules in readelf's notation. */
#include <fcntl.h>
#include <stdio.h>

#include "symbols/elf_reading.h"
#include "symbols/unwinding/frame_rules.h"
#include "workload.h"

static const char *const names[] = { "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8",
				     "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "ra" };

static void print_rule(const char *name, const struct rule *rule)
{
	if (rule->type == RULE_AT_OFFSET || rule->type == RULE_IS_OFFSET)
		printf(" %s=%c%+ld", name, rule->type == RULE_AT_OFFSET ? 'c' : 'v', rule->offset);
	else if (rule->type == RULE_IN_REGISTER)
		printf(" %s=r%d", name, rule->source);
	else if (rule->type == RULE_AT_EXPRESSION || rule->type == RULE_IS_EXPRESSION)
		printf(" %s=%s", name, rule->type == RULE_AT_EXPRESSION ? "exp" : "vexp");
}

int main(int argc, char **argv)
{
	struct frame_table *table = frame_table_new();
	struct frame_rules rules;
	uint64_t address;

	if (argc != 2)
		errx(2, "usage: rules FILE");
	frame_table_add_file(table, elf_open(must(open(argv[1], O_RDONLY))));
	while (scanf("%lx", &address) == 1) {
		if (!frame_rules_at(table, address, &rules))
			errx(1, "no rules at %lx", address);
		if (rules.cfa.type == RULE_IN_REGISTER)
			printf("CFA=%s%+ld", names[rules.cfa.source], rules.cfa.offset);
		else
			printf("CFA=exp");
		for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
			print_rule(names[i], &rules.registers[i]);
		putchar('\n');
	}
	return 0;
}

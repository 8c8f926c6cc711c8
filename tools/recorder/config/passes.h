/* The passes: what is attached while the workload runs. */
#ifndef KERNTAX_PASSES_H
#define KERNTAX_PASSES_H

enum pass {
	PASS_BARE,
	PASS_TICKS, /* only the probe that marks ticks */
	PASS_LEDGER,
	PASS_COUNTERS, /* apart from the bare pass, because they make switches dearer */
	PASS_SAMPLE,
	PASS_TAX,
	PASS_OFFCPU,
	PASS_COUNT,
};

#define IN(pass) (1U << (pass))
/* Beside a pass: only the hooks that it has for any workload. */
#define CALIBRATING IN(PASS_COUNT)
#define TRACED_PASSES (IN(PASS_TICKS) | IN(PASS_LEDGER) | STACK_PASSES)
#define STACK_PASSES (IN(PASS_SAMPLE) | IN(PASS_TAX) | IN(PASS_OFFCPU))
/* The headline's times come from these. */
#define TIMED_PASSES (IN(PASS_BARE) | IN(PASS_TICKS))

extern const char *const pass_names[PASS_COUNT];

#endif

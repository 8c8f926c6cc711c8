#include "config/passes.h"

const char *const pass_names[PASS_COUNT] = { "bare",   "ticks", "ledger", "counters",
					     "sample", "tax",	"offcpu" };

#include "arch/vm_exits.h"

#include "base/messages.h"

#define EXCEPTION_TRAP 2

static const char *const exceptions[] = { "irq", "serror", "trap", "illegal_return" };

/* The exception classes of ESR_EL2 that KVM handles, by their names in asm/esr.h. */
static const char *const traps[] = {
	[0x00] = "unknown",  [0x01] = "wfx",	     [0x03] = "cp15_32",     [0x04] = "cp15_64",
	[0x05] = "cp14_mr",  [0x06] = "cp14_ls",     [0x07] = "fp_asimd",    [0x08] = "cp10_id",
	[0x09] = "pac",	     [0x0c] = "cp14_64",     [0x12] = "hvc32",	     [0x13] = "smc32",
	[0x15] = "svc64",    [0x16] = "hvc64",	     [0x17] = "smc64",	     [0x18] = "sys64",
	[0x19] = "sve",	     [0x1a] = "eret",	     [0x1d] = "sme",	     [0x20] = "iabt_low",
	[0x24] = "dabt_low", [0x30] = "breakpt_low", [0x32] = "softstp_low", [0x34] = "watchpt_low",
	[0x38] = "bkpt32",   [0x3c] = "brk64",
};

const char arch_exit_table_field[] = "ret", arch_exit_reason_field[] = "esr_ec";

char *arch_exit_name(uint32_t exception, uint32_t class)
{
	if (exception >= COUNT_OF(exceptions))
		return text_of("exception_%#x", exception);
	if (exception != EXCEPTION_TRAP)
		return text_of("%s", exceptions[exception]);
	if (class < COUNT_OF(traps) && traps[class])
		return text_of("%s", traps[class]);
	return text_of("trap_%#x", class);
}

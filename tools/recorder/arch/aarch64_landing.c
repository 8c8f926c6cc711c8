#include "arch/landing.h"

/* Neither the kernel nor compilers route arm64's branches through thunks. */
struct landing arch_landing(uint64_t address, const struct surroundings *around)
{
	return (struct landing){};
}

#include <stdbool.h>
#include <string.h>

#include "arch/plt.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define MOVE_TO_R11D "\x41\xbb" /* mold passes the stub's number so */
#define BND "\xf2"
#define JUMP_THROUGH_RIP "\xff\x25"

const size_t arch_plt_stub_bytes = 16;

/* Steps over an instruction or prefix if it starts with `opcode`. */
static bool skip(const uint8_t *code, size_t size, size_t *at, const char *opcode, size_t operand)
{
	size_t bytes = strlen(opcode);

	if (*at + bytes + operand > size || memcmp(code + *at, opcode, bytes))
		return false;
	*at += bytes + operand;
	return true;
}

uint64_t arch_plt_slot(const uint8_t *code, size_t size, uint64_t address)
{
	int32_t distance;
	size_t at = 0;

	skip(code, size, &at, ENDBR64, 0);
	skip(code, size, &at, MOVE_TO_R11D, sizeof(uint32_t));
	skip(code, size, &at, BND, 0);
	if (!skip(code, size, &at, JUMP_THROUGH_RIP, sizeof(distance)))
		return 0;
	memcpy(&distance, code + at - sizeof(distance), sizeof(distance));
	return address + at + distance;
}

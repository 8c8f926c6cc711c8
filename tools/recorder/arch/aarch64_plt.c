/* The encodings are those of the Arm Architecture Reference Manual, section C6.2. */
#include <string.h>
#include <sys/param.h>

#include "arch/plt.h"

#define BTI_C 0xd503245f
#define IS_ADRP_X16(word) (((word)&0x9f00001f) == 0x90000010)
#define IS_LDR_X17_FROM_X16(word) (((word)&0xffc003ff) == 0xf9400211)

/* With branch protection. Without, they have 16. */
const size_t arch_plt_stub_bytes = 24;

uint64_t arch_plt_slot(const uint8_t *code, size_t size, uint64_t address)
{
	uint32_t words[3] = {}, *next = words;
	int32_t pages;

	memcpy(words, code, MIN(size, sizeof(words)));
	next += *next == BTI_C;
	if (!IS_ADRP_X16(next[0]) || !IS_LDR_X17_FROM_X16(next[1]))
		return 0;
	address += (next - words) * sizeof(*words);
	pages = (int32_t)(next[0] >> 5 << 13 | (next[0] >> 29 & 3) << 11) >> 11;
	return (address & ~0xfffULL) + pages * 4096LL + (next[1] >> 10 & 0xfff) * 8;
}

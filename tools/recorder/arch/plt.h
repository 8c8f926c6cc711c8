/* The stubs in a 64-bit file's procedure linkage table. */
#ifndef KERNTAX_PLT_H
#define KERNTAX_PLT_H

#include <stddef.h>
#include <stdint.h>

#define PLT_ALIGNMENT 8

extern const size_t arch_plt_stub_bytes; /* at most */

/* The address of the pointer that the stub at `address` jumps through. 0 if none starts there. */
uint64_t arch_plt_slot(const uint8_t *code, size_t size, uint64_t address);

#endif

/* Syscalls by name, and by the number that the BPF programs give them. */
#ifndef KERNTAX_SYSCALL_NAMES_H
#define KERNTAX_SYSCALL_NAMES_H

#include <stdbool.h>
#include <stdint.h>

/* The caller frees it. */
char *syscall_text(uint32_t name);
/* What the BPF programs call this syscall in one ABI, or -1 if it has none of that name. */
int syscall_by_name(const char *name, bool compat);

#endif

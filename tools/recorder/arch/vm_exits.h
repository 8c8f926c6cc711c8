/* What KVM's kvm_exit tracepoint says on this architecture. */
#ifndef KERNTAX_VM_EXITS_H
#define KERNTAX_VM_EXITS_H

#include <stdint.h>

/* Two of its 32-bit fields. The first says which table the second is to be looked up in. */
extern const char arch_exit_table_field[], arch_exit_reason_field[];

/* The kernel's word for an exit, in any case, or else its numbers. The caller frees it. */
char *arch_exit_name(uint32_t table, uint32_t reason);

#endif

/* The ledger's hooks on entries to guests and exits from them. KVM may be loaded at any time. */
#ifndef KERNTAX_KVM_HOOKS_H
#define KERNTAX_KVM_HOOKS_H

#include <stdint.h>

#include "config/options.h"

struct kerntax_bpf;

/* Whether it is there, or the CPU would let it load. If not, the probes leave its code out. */
bool kvm_is_possible(void);
/* Where KVM is not loaded, this watches for modules instead. */
void kvm_hooks_attach(struct kerntax_bpf *bpf, const struct options *options);
/* For each RECORD_KVM. */
void kvm_hooks_retry(void);
void kvm_hooks_detach(void);
/* The reason behind the name of a `vmexit` state, in lower case. The caller frees it. */
char *kvm_exit_text(uint32_t name);

#endif

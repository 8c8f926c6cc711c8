/* All of the recorder's BPF programs, as one object that shares its maps. */
#include "attach.bpf.h"
#include "kvm.bpf.h"
#include "ledger.bpf.h"
#include "locks.bpf.h"
#include "scheduler.bpf.h"
#include "stacks.bpf.h"
#include "ticks.bpf.h"

/* The kernel keeps its tracing helpers for programs that declare a GPL-compatible licence. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";

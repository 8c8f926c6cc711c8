/* The probes' state machine for one thread, `stepped`, with stand-ins for the kernel. */
#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#define KERNTAX_KERNEL_H
#define KERNTAX_ARCH_BPF_H
#define ARCH_TRACES_FLUSHES traces_flushes
#define SEC(name)
#define ONCE(place) (place)
#define __noinline
#define __uint(name, value) int name
#define __type(name, type) int name
#define __array(name, type) int name
#define barrier_var(variable)
#define only_value(map) NULL
#define bpf_get_smp_processor_id() 0
#define bpf_map_lookup_elem(map, key) ((void)(key), (void *)(map) == &threads ? stepped : NULL)
#define bpf_ringbuf_query(ring, what) ((void)(ring), 0)
#define bpf_ringbuf_output(ring, record, bytes, wakeup) ((void)(record), (void)(wakeup), 0)

static bool traces_flushes;
static void *stepped;

#include "shortcuts.bpf.h"

const volatile __u64 resolution_ns = 100000, ring_wakeup_bytes = 1;
const volatile bool may_slice = true;

/* What this kernel lets us trace with. Features are tried, never inferred from a version. */
#ifndef KERNTAX_SUPPORT_H
#define KERNTAX_SUPPORT_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "options.h"

/* Keep libbpf quiet unless KERNTAX_DEBUG is set: we word the errors. */
void support_init(void);
/* NULL, or why the probes cannot load and what to do about it. */
char *tracing_obstacle(void);
char *explain_load_failure(int error);
/* One JSON object on standard output. */
void print_features(struct options *options);
/* NULL, or a description of somebody else's tracer. Call it with our probes off. */
const char *other_tracer(void);

bool cpu_is_online(int cpu);
int open_perf_event(struct perf_event_attr *event, int pid, int cpu);
struct perf_event_attr software_event(uint64_t config, uint64_t period);
/* Samples a second: as many of those wanted as the kernel will take without throttling. */
int allowed_frequency(int wanted);
/* The cycle counter, which also sees code that runs with interrupts masked; else a timer. */
struct perf_event_attr sampling_event(int frequency);
bool has_cycle_counter(void);

#endif

/* Opening perf events, and choosing the one that takes samples. */
#ifndef KERNTAX_PERF_EVENTS_H
#define KERNTAX_PERF_EVENTS_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

int open_perf_event(struct perf_event_attr *event, int pid, int cpu);
/* Whether this process may open it on itself. */
bool perf_event_opens(struct perf_event_attr event);
struct perf_event_attr software_event(uint64_t config, uint64_t period);
/* Samples a second: as many of those wanted as the kernel will take without throttling. */
int allowed_frequency(int wanted);
/* The cycle counter, which also sees code that runs with interrupts masked; else a timer. */
struct perf_event_attr sampling_event(int frequency);
bool has_cycle_counter(void);

#endif

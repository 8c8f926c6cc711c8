/* The perf events that `--counters` names. */
#ifndef KERNTAX_COUNTER_EVENTS_H
#define KERNTAX_COUNTER_EVENTS_H

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_EVENTS 16
#define MAX_CORE_KINDS 3

struct event {
	char name[48]; /* as it is recorded: with :u or :k where only that mode counts */
	struct perf_event_attr attributes;
	/* On a hybrid CPU, the PMUs of the kinds of core that can count it. Otherwise one 0. */
	uint32_t pmus[MAX_CORE_KINDS];
	size_t pmu_count;
};

struct events {
	struct event all[MAX_EVENTS];
	size_t count;
};

/* What to open for the event's `index`th PMU. */
struct perf_event_attr event_on_pmu(const struct event *event, size_t index);
/* Fails unless each one in the list can be counted here. */
void events_parse(struct events *events, const char *list);
/* Those of the usual hardware events that this machine has. */
void events_find_defaults(struct events *events);

#endif

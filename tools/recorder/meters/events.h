/* The perf events that `--counters` names. */
#ifndef KERNTAX_EVENTS_H
#define KERNTAX_EVENTS_H

#include <linux/perf_event.h>
#include <stddef.h>

#define MAX_EVENTS 16

struct event {
	char name[48]; /* as it is recorded: with :u or :k where only that mode counts */
	struct perf_event_attr attributes;
};

struct events {
	struct event all[MAX_EVENTS];
	size_t count;
};

/* Fails unless each one in the list can be counted here. */
void events_parse(struct events *events, const char *list);
/* Those of the usual hardware events that this machine has. */
void events_find_defaults(struct events *events);

#endif

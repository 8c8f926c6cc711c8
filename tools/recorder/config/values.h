/* The values that options take. Each parser fails with a message that names `option`. */
#ifndef KERNTAX_VALUES_H
#define KERNTAX_VALUES_H

#include <sched.h>
#include <stdint.h>

#include "config/passes.h"

struct cpu_list {
	const char *text; /* NULL if the option was not given */
	cpu_set_t set;
};

enum tick_type {
	TICK_NONE,
	TICK_MARKER,
	TICK_LOG,
	TICK_SYSCALL,
	TICK_UPROBE,
	TICK_USDT,
};

struct tick_source {
	enum tick_type type;
	const char *text;
	char *file;	/* the log, or the binary */
	char *provider; /* of a USDT probe */
	char *name;	/* of the syscall, function or USDT probe */
};

long parse_whole(const char *option, const char *text, long least, long most);
double parse_positive(const char *option, const char *text);
int64_t parse_time_ns(const char *option, const char *text);
uint32_t parse_buffer_bytes(const char *option, const char *text);
void parse_cpus(const char *option, const char *text, struct cpu_list *list);
unsigned int parse_passes(const char *option, const char *text);
void parse_tick(const char *option, const char *text, struct tick_source *tick);

#endif

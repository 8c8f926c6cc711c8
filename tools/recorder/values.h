/* The values that options take. Each parser fails with a message that names `option`. */
#ifndef KERNTAX_VALUES_H
#define KERNTAX_VALUES_H

#include "options.h"

long parse_whole(const char *option, const char *text, long least, long most);
double parse_positive(const char *option, const char *text);
int64_t parse_time_ns(const char *option, const char *text);
uint32_t parse_buffer_bytes(const char *option, const char *text);
/* False unless it is a list such as 0-3,8. */
bool read_cpu_list(const char *text, cpu_set_t *cpus);
void parse_cpus(const char *option, const char *text, cpu_set_t *cpus);
unsigned int parse_passes(const char *option, const char *text);
void parse_tick(const char *option, const char *text, struct tick_source *tick);

#endif

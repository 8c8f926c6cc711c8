/* For `--tick log:FORMAT:FILE`: keep what each run wrote to FILE. */
#ifndef KERNTAX_TICK_LOG_H
#define KERNTAX_TICK_LOG_H

#include "config/options.h"

void tick_log_before_run(const struct options *options);
void tick_log_save(const struct options *options, const char *name);

#endif

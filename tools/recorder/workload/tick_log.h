/* For `--tick log:FORMAT:FILE`: keep what each run wrote to FILE. */
#ifndef KERNTAX_TICK_LOG_H
#define KERNTAX_TICK_LOG_H

#include "options.h"

/* Fail now, and not after the whole recording, if the analysis could not read this format. */
void tick_log_check_format(const char *name);
void tick_log_before_run(const struct options *options);
void tick_log_save(const struct options *options, const char *name);

#endif

/* Groups of calibration lines that are kept for later recordings of the same boot. */
#ifndef KERNTAX_CACHE_H
#define KERNTAX_CACHE_H

#include "session/calibration/lines.h"

/* All that the group's lines depend on, but for the machine's speed. The caller frees it. */
char *cache_key(const struct calibration *calibration);
/* What was saved under `key`, or NULL. */
json_t *cache_load(const char *key);
/* Where that fails, nothing is kept and nothing is said: the next recording measures again. */
void cache_save(const char *key, json_t *value);

#endif

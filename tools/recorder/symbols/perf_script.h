/* Put the samples that `perf script` prints into the recording. */
#ifndef KERNTAX_PERF_SCRIPT_H
#define KERNTAX_PERF_SCRIPT_H

#include <stdint.h>
#include <stdio.h>

#include "rows.h"

#define PERF_SCRIPT_FIELDS "comm,tid,time,period,ip,sym,symoff,dso"

/* Returns how many samples perf says that it lost. */
uint64_t perf_script_store(FILE *script, enum role role);

#endif

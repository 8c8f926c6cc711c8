/* Record what is already running. A window of time takes the place of a run. */
#ifndef KERNTAX_WINDOWS_H
#define KERNTAX_WINDOWS_H

#include "config/options.h"

void windows_record(const struct options *options);

#endif

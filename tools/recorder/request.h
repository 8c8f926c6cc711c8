/* The options as a whole: the defaults that depend on others, and the mixes that make no sense. */
#ifndef KERNTAX_REQUEST_H
#define KERNTAX_REQUEST_H

#include "options.h"

void request_complete(struct options *options);
void request_check(struct options *options);

#endif

/* The options as a whole: the defaults that depend on others, and the mixes that make no sense. */
#ifndef KERNTAX_OPTION_RULES_H
#define KERNTAX_OPTION_RULES_H

#include "config/options.h"

void options_complete(struct options *options);
void options_check(struct options *options);

#endif

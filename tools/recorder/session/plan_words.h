/* What the user is told of the plan. The caller frees each text. */
#ifndef KERNTAX_PLAN_WORDS_H
#define KERNTAX_PLAN_WORDS_H

#include "config/options.h"
#include "session/plan.h"

char *plan_in_words(const struct plan *plan, bool sliced);
/* The time left, and the interval so far. */
char *plan_outlook(const struct plan *plan, const struct options *options);

#endif

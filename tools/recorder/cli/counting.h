/* What the recorder does for `kerntax top` and the BCC backend, apart from any recording. */
#ifndef KERNTAX_COUNTING_H
#define KERNTAX_COUNTING_H

#include <stdbool.h>

/* Serve --count or --name-states. False if the first argument is neither. */
bool count_serve(int argc, char **argv);

#endif

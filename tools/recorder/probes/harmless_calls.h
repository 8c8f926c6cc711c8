/* The syscalls that a workload may make and still be paired by slices. */
#ifndef KERNTAX_HARMLESS_CALLS_H
#define KERNTAX_HARMLESS_CALLS_H

#include "survey.h"

enum rule rule_for(const char *syscall);

#endif

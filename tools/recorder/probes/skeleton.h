/* The BPF object, as bpftool wraps it. Its globals use the types in rows.h. */
#ifndef KERNTAX_SKELETON_H
#define KERNTAX_SKELETON_H

#include "rows.h"
#include "system.h"
#include <kerntax.skel.h>

#endif

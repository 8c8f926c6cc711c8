/* manifest.json: what was asked for, whether it finished, and the warnings on the way. */
#ifndef KERNTAX_MANIFEST_H
#define KERNTAX_MANIFEST_H

#include <jansson.h>

#include "base/messages.h"
#include "config/options.h"

/* Written at once, as incomplete, so that a recorder that is killed leaves it so. */
void manifest_begin(const struct options *options, const char *input_path);
/* Each code is given once. */
void manifest_warn(const char *code, const char *format, ...) PRINTS(2);
/* Of a file with unnamed functions, so that their names can be fetched later. */
void manifest_add_build_id(const char *hex);
void manifest_set_energy_source(const char *source);
void manifest_set_system_counters(json_t *names);
/* Takes the reference. */
void manifest_set_stopping(json_t *stopping);
void manifest_set_turns(const char *pairing, const char *group);
/* Once slices were chosen, the format stays theirs. The runs so far no longer count. */
void manifest_set_pairing(bool sliced, const char *reason);
/* A traced thread has run a virtual machine. */
void manifest_note_guests(void);
void manifest_complete(void);

#endif

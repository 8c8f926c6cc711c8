/* `kerntax-record --as USER COMMAND...`: how a suite starts a setup or a teardown on any target. */
#ifndef KERNTAX_HELPER_COMMAND_H
#define KERNTAX_HELPER_COMMAND_H

/* Returns only if the arguments ask for something else. An empty USER is the caller of sudo. */
void helper_command_serve(int argc, char **argv);

#endif

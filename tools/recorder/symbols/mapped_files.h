/*
 * The files that the workload maps. Each is opened as soon as we hear of it, because its process
 * may be gone, and its mount namespace with it, by the time a sample needs a name.
 */
#ifndef KERNTAX_MAPPED_FILES_H
#define KERNTAX_MAPPED_FILES_H

#include <sys/types.h>

#include "symbols/elf_file.h"

/* As the kernel identified the file: by build id if it could read one, else by inode. */
struct file_identity {
	struct build_id build_id;
	uint64_t device;
	uint64_t inode;
	uint64_t generation;
};

struct mapped_file;

/* NULL for memory that no file backs. */
struct mapped_file *mapped_file_open(pid_t pid, uint64_t start, uint64_t end, const char *path,
				     const struct file_identity *identity);
/* Its name without the folder. */
const char *mapped_file_name(const struct mapped_file *file);
struct elf_file *mapped_file_functions(struct mapped_file *file);

/* Hold on to the root folder of `pid`, to find files of its namespace after it has exited. */
void mapped_files_note_root(pid_t pid);
/* At the end of a run: let go of the workload's files and mounts, keeping names already read. */
void mapped_files_release(void);

#endif

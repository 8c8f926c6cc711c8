/* The functions in an ELF file. The file is the workload's, so it may be malformed. */
#ifndef KERNTAX_ELF_FILE_H
#define KERNTAX_ELF_FILE_H

#include "symbols/elf_reading.h"
#include "symbols/naming/debug_files.h"
#include "symbols/symbols.h"

struct elf_file;
struct frame_table;

/* Never NULL: a file that cannot be read has no functions. The rest helps find its debug file. */
struct elf_file *elf_file_read(int fd, const char *path, struct roots roots);
struct elf_file *elf_file_of_vdso(void);
void elf_file_free(struct elf_file *file);

/* By offset in the file. Also gives the offset within the function. It lasts until the next call.
 */
struct symbol *elf_file_function_at(struct elf_file *file, uint64_t offset, uint32_t *within);
/* NULL if the offset is in no code. Also gives the address that the table knows it by. */
const struct frame_table *elf_file_frames_at(const struct elf_file *file, uint64_t offset,
					     uint64_t *address);
/* Whether Go's table says that the return address is on top of the stack there. */
bool elf_file_has_no_frame_at(struct elf_file *file, uint64_t offset);
enum {
	IN_RETURN_THUNK = 1,
	IN_RETPOLINE = 2,
	FILE_HAS_RETPOLINES = 4
};
/* Those of the above that hold at this offset. */
unsigned int elf_file_thunks_at(struct elf_file *file, uint64_t offset);
/* By raw or demangled name. Returns how many different functions have it, up to 2. */
int elf_file_find_function(struct elf_file *file, const char *name, uint64_t *offset);

#endif

/* libelf, within limits. The file is the workload's, so it may be malformed. */
#ifndef KERNTAX_ELF_READING_H
#define KERNTAX_ELF_READING_H

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

#define BUILD_ID_BYTES 20

struct build_id {
	uint8_t length;
	uint8_t bytes[BUILD_ID_BYTES];
};

/* Ends with a NUL, unless it is empty. */
struct elf_strings {
	char *bytes;
	size_t size;
};

/* Read, not mapped: a file that shrinks under a mapping would kill us. NULL if it is no ELF. */
Elf *elf_open(int fd);

Elf_Scn *elf_section_named(Elf *elf, const char *wanted, GElf_Shdr *header);
/* NULL unless it has bytes, and not too many. A compressed section stays compressed. */
Elf_Data *elf_section_data(Elf_Scn *section);
Elf_Data *elf_data_named(Elf *elf, const char *name, GElf_Shdr *header);

/* In place of elf_strptr(), which would decompress, and search for the NUL at each call. */
struct elf_strings elf_strings_in(Elf *elf, size_t index);
/* Empty if it is out of range. */
char *elf_string_at(struct elf_strings strings, size_t offset);

bool elf_build_id(Elf *elf, struct build_id *id);
bool has_build_id(int fd, const struct build_id *wanted);
/* In hex. The caller frees it. */
char *build_id_text(const struct build_id *id);

#endif

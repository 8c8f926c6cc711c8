/*
 * A file's call frame information: the entries of .eh_frame and .debug_frame, found by address.
 *
 * libdw reads these too, but allocates what a file asks for: seven bytes that name a high register
 * and save the state twice cost it 300 MB. The files are the workload's, and we are root.
 */
#ifndef KERNTAX_FRAME_TABLE_H
#define KERNTAX_FRAME_TABLE_H

#include <libelf.h>

#include "symbols/unwinding/cursor.h"

struct frame_table;

/* A function's entry (FDE), with what it takes from the common entry (CIE) that it names. */
struct frame_entry {
	uint64_t start, size;
	struct cursor common_program, program;
	uint64_t code_factor, data_factor;
	uint64_t return_column;
	bool is_signal_frame;
};

struct frame_table *frame_table_new(void);
/* A program or library, and then its debug file. Each section is taken from the first that has it.
 */
void frame_table_add_file(struct frame_table *table, Elf *elf);
void frame_table_free(struct frame_table *table);

/* By the file's own addresses. The entry's programs last as long as the table. */
bool frame_table_entry_at(const struct frame_table *table, uint64_t address,
			  struct frame_entry *entry);
bool frame_table_function_at(const struct frame_table *table, uint64_t address, uint64_t *start,
			     uint64_t *size);

#endif

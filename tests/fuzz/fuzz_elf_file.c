/* The input is a program of the workload's, and also its separate debug file. */
#include "surroundings.h"
#include "symbols/elf_file.h"
#include "symbols/stack_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct elf_file *file;
	uint64_t found;

	empty_the_file();
	append_to_the_file(bytes, size);
	has_build_id(the_file(), &(struct build_id){ .length = BUILD_ID_BYTES });
	file = elf_file_read(the_file(), "/program", (struct roots){});
	for (uint64_t offset = 0; offset < size; offset += 13) {
		uint32_t within;
		struct symbol *symbol = elf_file_function_at(file, offset, &within);

		if (symbol)
			frame_of(FRAME_USER, symbol, "program", within);
	}
	assert(elf_file_find_function(file, "tick", &found) <= 2);
	elf_file_free(file);
	return 0;
}

#include "cli/function_names.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/files.h"
#include "base/messages.h"
#include "store/store.h"
#include "symbols/demangling.h"
#include "symbols/naming/symbol_tables.h"

static void read_symbols(struct symbols *symbols, const char *path, const char *wanted)
{
	auto_close int fd = open_regular(AT_FDCWD, path, 0);
	Elf *elf = elf_open(fd);
	struct build_id id;
	auto_free char *found = elf_build_id(elf, &id) ? build_id_text(&id) : NULL;

	if (!found || strcmp(found, wanted))
		fail(BAD_USAGE, "%s is not an ELF file with the build id %s", path, wanted);
	if (!add_symbol_table(symbols, elf, ".symtab"))
		fail(BAD_USAGE, "%s has no symbols: give the build's debug file", path);
	elf_end(elf);
}

bool function_names_serve(int argc, char **argv)
{
	json_auto_t *names = NULL;
	struct symbols symbols = {};
	uint64_t start;

	if (argc != 4 || strcmp(argv[1], "--name-functions"))
		return false;
	read_symbols(&symbols, argv[3], argv[2]);
	names = allocated(json_array());
	while (scanf("%" SCNx64, &start) == 1) {
		const struct symbol *symbol = symbols_find(&symbols, start);
		bool fits = symbol && (!symbol->size_is_guess || symbol->start == start);
		auto_free char *name = fits ? demangled(symbol->name) : NULL;

		check(json_array_append_new(names, json_text(name)), "list the names");
	}
	check(json_dumpf(names, stdout, JSON_COMPACT) ?: fflush(stdout), "print the names");
	symbols_clear(&symbols);
	return true;
}

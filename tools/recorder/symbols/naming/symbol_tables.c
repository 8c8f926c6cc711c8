#include "symbols/naming/symbol_tables.h"

#define MAX_SYMBOLS 4000000

/* Among aliases: one with a size, then one without underscores, then a global one. */
static int rank_of(const GElf_Sym *symbol, const char *name)
{
	int underscores = 0;

	while (underscores < 3 && name[underscores] == '_')
		underscores++;
	return 16 * !!symbol->st_size + 2 * (3 - underscores) +
	       (GELF_ST_BIND(symbol->st_info) != STB_LOCAL);
}

bool add_symbol_table(struct symbols *symbols, Elf *elf, const char *section_name)
{
	GElf_Shdr header, home;
	Elf_Data *table = elf_data_named(elf, section_name, &header);
	struct elf_strings names = elf_strings_in(elf, table ? header.sh_link : SHN_UNDEF);
	GElf_Sym symbol;

	for (int i = 0; table && i < MAX_SYMBOLS && gelf_getsym(table, i, &symbol); i++) {
		char *name = elf_string_at(names, symbol.st_name);
		int type = GELF_ST_TYPE(symbol.st_info);
		uint64_t rest;

		if (!*name || symbol.st_shndx == SHN_UNDEF ||
		    !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home) ||
		    !(home.sh_flags & SHF_EXECINSTR))
			continue;
		/* Hand-written assembly often has neither a type nor a size. */
		if (type != STT_FUNC && type != STT_GNU_IFUNC &&
		    (type != STT_NOTYPE || GELF_ST_BIND(symbol.st_info) == STB_LOCAL))
			continue;
		if (symbol.st_value - home.sh_addr >= home.sh_size)
			continue;
		rest = home.sh_addr + home.sh_size - symbol.st_value;
		symbols_add(symbols, (struct symbol){ .start = symbol.st_value,
						      .size = symbol.st_size ?: rest,
						      .size_is_guess = !symbol.st_size,
						      .name = name,
						      .rank = rank_of(&symbol, name) });
	}
	return table;
}

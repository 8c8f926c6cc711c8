#include "symbols/naming/relocations.h"

#include "base/messages.h"

void for_each_relocation(Elf *elf, void (*take)(const struct relocation *, void *), void *context)
{
	/* Go's own linker says .rela for .rela.dyn. */
	static const char *const sections[] = { ".rela.dyn", ".rela", ".rela.plt" };
	GElf_Shdr header;
	Elf_Data *symbols = elf_data_named(elf, ".dynsym", &header);
	struct elf_strings names = elf_strings_in(elf, symbols ? header.sh_link : SHN_UNDEF);

	for (size_t i = 0; i < COUNT_OF(sections); i++) {
		Elf_Data *table = elf_data_named(elf, sections[i], &header);
		GElf_Rela entry;

		for (int number = 0; table && gelf_getrela(table, number, &entry); number++) {
			struct relocation relocation = { entry.r_offset, entry.r_addend, "" };
			int index = GELF_R_SYM(entry.r_info);
			GElf_Sym symbol;

			if (index) {
				if (index < 0 || !symbols || !gelf_getsym(symbols, index, &symbol))
					continue;
				relocation.value += symbol.st_value;
				relocation.name = elf_string_at(names, symbol.st_name);
			}
			take(&relocation, context);
		}
	}
}

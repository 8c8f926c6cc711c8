/*
 * The layouts are those of debug/gosym/pclntab.go and runtime/symtab.go in Go's source.
 *
 * The table has a magic number, two zeros, the size of the shortest instruction and that of a word.
 * Words follow, of which the first counts the functions. Each function has a pair in a list: its
 * address, and where its record is. A last address ends the list. A record has the address again,
 * and then where the name is. Three numbers later is where its list of frame sizes is.
 */
#include "symbols/naming/go_table.h"

#include <string.h>

#include "base/messages.h"
#include "symbols/demangling.h"
#include "symbols/naming/relocations.h"
#include "symbols/unwinding/cursor.h"

#define HEAD_BYTES 8
#define MAX_FUNCTIONS 4000000
/* Which words of the header and of runtime.moduledata have the address of the first function. */
#define TEXT_IN_HEADER 2
#define TEXT_IN_MODULE 22

static const struct layout {
	uint32_t magic;
	/* Which words of the header say where these start. 0: they count from the header. */
	int names_word;
	int list_word;
	bool is_relative; /* addresses have 32 bits, and count from the first function */
} layouts[] = {
	{ 0xfffffffb, 0, 0, false }, /* from Go 1.2 */
	{ 0xfffffffa, 2, 6, false }, /* from 1.16 */
	{ 0xfffffff0, 3, 7, true },  /* from 1.18 */
	{ 0xfffffff1, 3, 7, true },  /* from 1.20 */
};

/* Our own copy of a part of the file. */
struct region {
	uint8_t *bytes;
	size_t size;
	uint64_t address;
};

struct table {
	struct region region; /* from the header to the end of its section */
	struct region module; /* runtime.moduledata, which has a section from Go 1.26 */
	const struct layout *layout;
	size_t word_bytes;
	size_t field_bytes; /* of each half of a pair */
	uint64_t count;
	uint64_t shortest_instruction;
	uint64_t list, records, names, frame_sizes; /* offsets */
};

static struct region section_region(Elf *elf, const char *name)
{
	GElf_Shdr header;
	Elf_Data *data = elf_data_named(elf, name, &header);

	return data ? (struct region){ data->d_buf, data->d_size, header.sh_addr } :
		      (struct region){};
}

static bool holds(const struct region *region, uint64_t at, size_t bytes)
{
	return at < region->size && bytes <= region->size - at;
}

/* 0 if it is out of range. */
static uint64_t number_at(const struct region *region, uint64_t at, size_t bytes)
{
	uint64_t number = 0;

	if (holds(region, at, bytes))
		memcpy(&number, region->bytes + at, bytes);
	return number;
}

static uint64_t header_word(const struct table *table, int index)
{
	return number_at(&table->region, HEAD_BYTES + index * table->word_bytes, table->word_bytes);
}

static uint64_t list_field(const struct table *table, uint64_t index)
{
	return number_at(&table->region, table->list + index * table->field_bytes,
			 table->field_bytes);
}

static bool read_header(struct table *table, struct region region)
{
	uint64_t head = number_at(&region, 0, HEAD_BYTES), shortest = head >> 48 & 0xff;

	*table = (struct table){ .region = region, .word_bytes = head >> 56 };
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (layouts[i].magic == (head & 0xffffffffffff))
			table->layout = &layouts[i];
	if (!table->layout || (shortest != 1 && shortest != 2 && shortest != 4) ||
	    (table->word_bytes != 4 && table->word_bytes != 8))
		return false;
	table->field_bytes = table->layout->is_relative ? 4 : table->word_bytes;
	table->shortest_instruction = shortest;
	table->count = header_word(table, 0);
	table->list = HEAD_BYTES + table->word_bytes;
	if (table->layout->list_word) {
		table->list = table->records = header_word(table, table->layout->list_word);
		table->frame_sizes = header_word(table, table->layout->list_word - 1);
		table->names = header_word(table, table->layout->names_word);
	}
	return table->count && table->count <= MAX_FUNCTIONS &&
	       holds(&region, table->list, (2 * table->count + 1) * table->field_bytes);
}

/* Before Go 1.26, a C linker that makes a PIE merges the table's section into another. */
static bool find_table(struct table *table, Elf *elf)
{
	struct region merged;
	GElf_Shdr header;

	if (read_header(table, section_region(elf, ".gopclntab")) ||
	    read_header(table, section_region(elf, ".data.rel.ro.gopclntab")))
		return true;
	if (!elf_section_named(elf, ".go.buildinfo", &header) &&
	    !elf_section_named(elf, ".note.go.buildid", &header))
		return false;
	merged = section_region(elf, ".data.rel.ro");
	for (size_t at = 0; at < merged.size; at += 4)
		if (read_header(table, (struct region){ merged.bytes + at, merged.size - at,
							merged.address + at }))
			return true;
	return false;
}

/* Some linkers leave zeros where the addresses of a PIE go. */
static void relocate(const struct relocation *relocation, void *context)
{
	struct table *table = context;
	struct region *regions[] = { &table->region, &table->module };

	for (size_t i = 0; i < COUNT_OF(regions); i++) {
		uint64_t at = relocation->address - regions[i]->address;

		if (holds(regions[i], at, table->word_bytes))
			memcpy(regions[i]->bytes + at, &relocation->value, table->word_bytes);
	}
}

/* 0 if it is not known. With cgo, C code comes first, so the start of .text will not do. */
static uint64_t first_address(const struct table *table)
{
	size_t word = table->word_bytes;

	if (number_at(&table->module, 0, word) == table->region.address)
		return number_at(&table->module, TEXT_IN_MODULE * word, word);
	return header_word(table, TEXT_IN_HEADER);
}

/* Go's linker spells a middle dot as a full stop in .symtab. */
static void add_function(struct symbols *symbols, struct symbol symbol, const struct region *region,
			 uint64_t name_at)
{
	char name[MAX_NAME_BYTES + 1];
	size_t length = 0;

	for (; length < MAX_NAME_BYTES && number_at(region, name_at, 1); name_at++) {
		bool is_dot = number_at(region, name_at, 2) == 0xb7c2;

		name[length++] = is_dot ? '.' : region->bytes[name_at];
		name_at += is_dot;
	}
	name[length] = '\0';
	symbol.name = name;
	if (length)
		symbols_add(symbols, symbol);
}

/*
 * The list has pairs: a change of the frame's size, which starts at -1, and for how many
 * instructions it holds. A change is stored doubled, so a first one of 2 means no frame.
 */
static uint64_t frameless_bytes(const struct table *table, uint64_t record)
{
	const struct region *region = &table->region;
	uint64_t list = number_at(region, record + table->field_bytes + 12, 4);
	struct cursor cursor = { region->bytes, region->bytes + region->size, false };

	take_bytes(&cursor, table->frame_sizes + list);
	return list && take_uleb(&cursor) == 2 ? take_uleb(&cursor) * table->shortest_instruction :
						 0;
}

void add_go_table(struct symbols *symbols, struct symbols *frameless, Elf *elf)
{
	struct table table;
	uint64_t base;

	if (!find_table(&table, elf))
		return;
	table.module = section_region(elf, ".go.module");
	for_each_relocation(elf, relocate, &table);
	base = table.layout->is_relative ? first_address(&table) : 0;
	if (table.layout->is_relative && !base)
		return;
	for (uint64_t i = 0; i < table.count && !symbols_are_full(); i++) {
		uint64_t start = list_field(&table, 2 * i), end = list_field(&table, 2 * i + 2);
		uint64_t record = table.records + list_field(&table, 2 * i + 1);
		uint64_t name = number_at(&table.region, record + table.field_bytes, 4);
		struct symbol part = { .start = base + start,
				       .size = frameless_bytes(&table, record),
				       .name = "" };

		if (start >= end || number_at(&table.region, record, table.field_bytes) != start)
			continue;
		if (symbols)
			add_function(symbols,
				     (struct symbol){ .start = base + start, .size = end - start },
				     &table.region, table.names + name);
		if (part.size)
			symbols_add(frameless, part);
	}
}

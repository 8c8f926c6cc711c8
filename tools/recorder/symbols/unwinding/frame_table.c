/* The formats are those of DWARF 5, section 6.4.1, and of the LSB's "Exception Frames". */
#include "symbols/unwinding/frame_table.h"

#include <dwarf.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/messages.h"
#include "base/order.h"
#include "symbols/elf_reading.h"

#define MAX_FRAME_SECTION_BYTES (128 << 20)
#define MAX_BYTES_OF_ALL_TABLES (512 << 20)
/* An entry's program runs for each new address in its function. */
#define MAX_ENTRY_BYTES (256 << 10)
#define MAX_AUGMENTATION 8
#define MAX_HEADERS_SEARCHED 256
#define LONG_FORM 0xffffffff

struct function {
	uint64_t start;
	uint32_t size;
	uint32_t entry; /* its offset in the section */
};

struct section {
	uint8_t *bytes;
	size_t size;
	uint64_t address;
	unsigned int word_bytes;
	bool is_debug;
	struct function *functions; /* by start */
	size_t count;
};

struct frame_table {
	struct section eh, debug;
};

/* How a common entry says that its functions' entries are written. */
struct layout {
	uint8_t pointer_encoding;
	bool has_augmentation;
};

static size_t bytes_of_all_tables;

static uint64_t take_number(struct cursor *cursor, uint8_t encoding, unsigned int word_bytes)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return take_unsigned(cursor, word_bytes);
	case DW_EH_PE_uleb128:
		return take_uleb(cursor);
	case DW_EH_PE_sleb128:
		return take_sleb(cursor);
	case DW_EH_PE_udata2:
	case DW_EH_PE_udata4:
	case DW_EH_PE_udata8:
		return take_unsigned(cursor, 1 << ((encoding & 7) - 1));
	case DW_EH_PE_sdata2:
	case DW_EH_PE_sdata4:
	case DW_EH_PE_sdata8:
		return take_signed(cursor, 1 << ((encoding & 7) - 1));
	}
	return cursor_fail(cursor);
}

static uint64_t take_address(struct cursor *cursor, uint8_t encoding, const struct section *section)
{
	uint64_t here = section->address + (cursor->at - section->bytes);
	uint64_t address = take_number(cursor, encoding, section->word_bytes);

	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		address += here;
	else if (encoding & 0xf0)
		return cursor_fail(cursor);
	return section->word_bytes == 4 ? (uint32_t)address : address;
}

/* An entry of either kind, past its length and the field that tells the kinds apart. */
struct record {
	struct cursor body;
	uint64_t next;	 /* the offset of the one after it; 0 at the section's end */
	uint64_t common; /* the offset of its common entry */
	bool is_common;
};

static struct record record_at(const struct section *section, uint64_t offset)
{
	struct cursor rest = { section->bytes, section->bytes + section->size, false };
	struct record record;
	uint64_t length, id, id_offset;
	unsigned int id_bytes = 4;

	take_bytes(&rest, offset);
	length = take_unsigned(&rest, 4);
	if (length == LONG_FORM) {
		length = take_unsigned(&rest, 8);
		id_bytes = section->is_debug ? 8 : 4;
	}
	id_offset = rest.at - section->bytes;
	record.body = take_bytes(&rest, length);
	record.next = rest.failed || !length ? 0 : rest.at - section->bytes;
	if (length > MAX_ENTRY_BYTES)
		cursor_fail(&record.body);
	id = take_signed(&record.body, id_bytes);
	record.is_common = id == (section->is_debug ? ~0ULL : 0);
	record.common = section->is_debug ? id : id_offset - id;
	return record;
}

static bool read_augmentation(const struct section *section, const char *letters,
			      struct cursor data, struct frame_entry *entry, struct layout *layout)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			layout->pointer_encoding = take_unsigned(&data, 1);
		else if (*letters == 'P')
			take_number(&data, take_unsigned(&data, 1), section->word_bytes);
		else if (*letters == 'L')
			take_unsigned(&data, 1);
		else if (*letters == 'S')
			entry->is_signal_frame = true;
		else if (*letters != 'B' &&
			 *letters != 'G') /* arm64's second key, and tagged stacks */
			break;
	}
	return !data.failed;
}

static bool read_common(const struct section *section, uint64_t offset, struct frame_entry *entry,
			struct layout *layout)
{
	struct record record = record_at(section, offset);
	struct cursor *body = &record.body;
	uint64_t version = take_unsigned(body, 1);
	const char *letters = (const char *)body->at;

	take_bytes(body, strnlen(letters, MIN(cursor_left(body), MAX_AUGMENTATION)));
	if (take_unsigned(body, 1) || body->failed || !record.is_common ||
	    (version != 1 && version != 3 && version != 4) || (*letters && *letters != 'z'))
		return false;
	/* The sizes of an address and of a segment selector. */
	if (version == 4 && (take_unsigned(body, 1) != section->word_bytes || take_uleb(body)))
		return false;
	entry->code_factor = take_uleb(body);
	entry->data_factor = take_sleb(body);
	entry->return_column = version == 1 ? take_unsigned(body, 1) : take_uleb(body);
	entry->is_signal_frame = false;
	*layout = (struct layout){ DW_EH_PE_absptr, *letters };
	if (*letters && !read_augmentation(section, letters + 1, take_bytes(body, take_uleb(body)),
					   entry, layout))
		return false;
	entry->common_program = *body;
	return !body->failed;
}

static bool read_entry(const struct section *section, struct record record,
		       struct frame_entry *entry)
{
	struct cursor *body = &record.body;
	struct layout layout;

	if (body->failed || record.is_common ||
	    !read_common(section, record.common, entry, &layout))
		return false;
	entry->start = take_address(body, layout.pointer_encoding, section);
	entry->size = take_number(body, layout.pointer_encoding, section->word_bytes);
	if (layout.has_augmentation)
		take_bytes(body, take_uleb(body));
	entry->program = *body;
	/* A linker leaves the entry of a function that it dropped at address 0. */
	return !body->failed && entry->start && entry->size && entry->size <= UINT32_MAX;
}

static int by_start(const void *first, const void *second)
{
	const struct function *a = first, *b = second;

	return (a->start > b->start) - (a->start < b->start);
}

static size_t memory_of(const struct section *section)
{
	return section->size + section->count * sizeof(struct function);
}

/* The sorted table in .eh_frame_hdr would save this, but static programs have none. */
static void list_functions(struct section *section)
{
	size_t capacity = 0;
	uint64_t offset = 0;

	do {
		struct record record = record_at(section, offset);
		struct frame_entry entry;

		if (read_entry(section, record, &entry)) {
			if (section->count == capacity) {
				capacity = 2 * capacity + 256;
				section->functions = allocated(reallocarray(
					section->functions, capacity, sizeof(struct function)));
			}
			section->functions[section->count++] =
				(struct function){ entry.start, entry.size, offset };
		}
		offset = record.next;
	} while (offset);
	if (section->count)
		qsort(section->functions, section->count, sizeof(struct function), by_start);
}

static unsigned int word_bytes_of(Elf *elf)
{
	return gelf_getclass(elf) == ELFCLASS32 ? 4 : 8;
}

static void take_section(struct section *section, Elf *elf, const Elf_Data *data, uint64_t address)
{
	if (!data || !data->d_buf || !data->d_size || data->d_size > MAX_FRAME_SECTION_BYTES ||
	    bytes_of_all_tables + data->d_size > MAX_BYTES_OF_ALL_TABLES)
		return;
	section->bytes = memcpy(allocated(malloc(data->d_size)), data->d_buf, data->d_size);
	section->size = data->d_size;
	section->address = address;
	section->word_bytes = word_bytes_of(elf);
	list_functions(section);
	bytes_of_all_tables += memory_of(section);
}

/* elf_compress() allocates the size that the section's header states. */
static bool is_readable(Elf_Scn *section, const GElf_Shdr *header)
{
	GElf_Chdr packed;

	if (header->sh_size > MAX_FRAME_SECTION_BYTES)
		return false;
	return !(header->sh_flags & SHF_COMPRESSED) ||
	       (gelf_getchdr(section, &packed) && packed.ch_size <= MAX_FRAME_SECTION_BYTES &&
		elf_compress(section, 0, 0) == 1);
}

static void take_named(struct section *section, Elf *elf, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *found = section->bytes ? NULL : elf_section_named(elf, name, &header);

	if (found && is_readable(found, &header))
		take_section(section, elf, elf_section_data(found), header.sh_addr);
}

/* 0 if the file has no .eh_frame_hdr. */
static uint64_t address_of_eh_frame(Elf *elf)
{
	GElf_Phdr header;

	for (int i = 0; i < MAX_HEADERS_SEARCHED && gelf_getphdr(elf, i, &header); i++) {
		Elf_Data *data;

		if (header.p_type != PT_GNU_EH_FRAME)
			continue;
		/* A version, three encodings, and the address in the first of them. */
		data = elf_getdata_rawchunk(elf, header.p_offset, MIN(header.p_filesz, 12),
					    ELF_T_BYTE);
		if (data && data->d_size > 4) {
			struct section index = { .bytes = data->d_buf,
						 .address = header.p_vaddr,
						 .word_bytes = word_bytes_of(elf) };
			struct cursor cursor = { index.bytes + 4, index.bytes + data->d_size,
						 false };

			return take_address(&cursor, index.bytes[1], &index);
		}
	}
	return 0;
}

/* For a file without section headers. Its .eh_frame ends with an entry of no length. */
static void take_from_segment(struct section *section, Elf *elf)
{
	uint64_t address = address_of_eh_frame(elf);
	GElf_Phdr header;

	for (int i = 0; address && i < MAX_HEADERS_SEARCHED && gelf_getphdr(elf, i, &header); i++) {
		uint64_t skipped = address - header.p_vaddr;

		if (header.p_type != PT_LOAD || skipped >= header.p_filesz)
			continue;
		take_section(section, elf,
			     elf_getdata_rawchunk(
				     elf, header.p_offset + skipped,
				     MIN(header.p_filesz - skipped, MAX_FRAME_SECTION_BYTES),
				     ELF_T_BYTE),
			     address);
		return;
	}
}

struct frame_table *frame_table_new(void)
{
	struct frame_table *table = allocated(calloc(1, sizeof(*table)));

	table->debug.is_debug = true;
	return table;
}

void frame_table_add_file(struct frame_table *table, Elf *elf)
{
	GElf_Shdr header;

	if (!elf_section_named(elf, ".eh_frame", &header) && !table->eh.bytes)
		take_from_segment(&table->eh, elf);
	take_named(&table->eh, elf, ".eh_frame");
	/* Go's says nothing of the frame pointer, which alone leads from one stack to the next. */
	if (!elf_section_named(elf, ".go.buildinfo", &header))
		take_named(&table->debug, elf, ".debug_frame");
}

static void free_section(struct section *section)
{
	bytes_of_all_tables -= memory_of(section);
	free(section->bytes);
	free(section->functions);
}

void frame_table_free(struct frame_table *table)
{
	free_section(&table->eh);
	free_section(&table->debug);
	free(table);
}

static bool find_in(const struct section *section, uint64_t address, struct frame_entry *entry)
{
	const struct function *function;
	size_t before;

	before = COUNT_LEADING(i, section->count, section->functions[i].start <= address);
	function = before ? &section->functions[before - 1] : NULL;
	return function && address - function->start < function->size &&
	       read_entry(section, record_at(section, function->entry), entry);
}

bool frame_table_entry_at(const struct frame_table *table, uint64_t address,
			  struct frame_entry *entry)
{
	return find_in(&table->eh, address, entry) || find_in(&table->debug, address, entry);
}

bool frame_table_function_at(const struct frame_table *table, uint64_t address, uint64_t *start,
			     uint64_t *size)
{
	struct frame_entry entry;

	if (!frame_table_entry_at(table, address, &entry))
		return false;
	*start = entry.start;
	*size = entry.size;
	return true;
}

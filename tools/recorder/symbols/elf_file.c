#include "symbols/elf_file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/messages.h"
#include "symbols/demangling.h"

#define MAX_SEGMENTS 16
#define MAX_SYMBOLS 4000000
/* libelf reads what a header says, and a sparse file can say that it has terabytes. */
#define MAX_PROGRAM_HEADERS 256
#define MAX_NOTE_BYTES (64 << 10)
#define MAX_SECTION_BYTES (512 << 20)

struct segment {
	uint64_t offset;
	uint64_t address;
	uint64_t size;
};

/* Ends with a NUL, unless it is empty. */
struct strings {
	char *bytes;
	size_t size;
};

struct elf_file {
	struct symbols symbols;
	struct segment segments[MAX_SEGMENTS]; /* the executable ones */
	size_t segment_count;
	bool was_searched, has_retpolines;
};

/* No linked program needs the form of header that counts its sections or segments in 32 bits. */
static bool has_plain_header(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;
	struct stat status;

	if (fstat(fd, &status) || status.st_size < (off_t)sizeof(header) ||
	    pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.wide.e_ident, ELFMAG, SELFMAG))
		return false;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS32)
		return header.narrow.e_phnum != PN_XNUM &&
		       (header.narrow.e_shnum || !header.narrow.e_shoff);
	return header.wide.e_phnum != PN_XNUM && (header.wide.e_shnum || !header.wide.e_shoff);
}

/* Read, not mapped: a file that shrinks under a mapping would kill us. */
static Elf *open_elf(int fd)
{
	elf_version(EV_CURRENT);
	return has_plain_header(fd) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
}

static bool find_build_id(Elf *elf, struct build_id *id)
{
	GElf_Phdr header;

	for (int i = 0; elf && i < MAX_PROGRAM_HEADERS && gelf_getphdr(elf, i, &header); i++) {
		Elf_Type type = header.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR;
		Elf_Data *notes =
			header.p_type != PT_NOTE || header.p_filesz > MAX_NOTE_BYTES ?
				NULL :
				elf_getdata_rawchunk(elf, header.p_offset, header.p_filesz, type);
		size_t at = 0, name, value;
		GElf_Nhdr note;

		while (notes && (at = gelf_getnote(notes, at, &note, &name, &value))) {
			if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != 4 ||
			    memcmp((char *)notes->d_buf + name, "GNU", 4) ||
			    note.n_descsz > BUILD_ID_BYTES || !note.n_descsz)
				continue;
			*id = (struct build_id){ .length = note.n_descsz };
			memcpy(id->bytes, (char *)notes->d_buf + value, id->length);
			return true;
		}
	}
	return false;
}

bool has_build_id(int fd, const struct build_id *wanted)
{
	Elf *elf = open_elf(fd);
	struct build_id id;
	bool same = find_build_id(elf, &id) && id.length == wanted->length &&
		    !memcmp(id.bytes, wanted->bytes, id.length);

	elf_end(elf);
	return same;
}

/* NULL unless it has bytes, and not too many. A compressed section stays compressed. */
static Elf_Data *data_of(Elf_Scn *section)
{
	Elf_Data *data = NULL;
	GElf_Shdr header;

	if (gelf_getshdr(section, &header) && header.sh_size <= MAX_SECTION_BYTES)
		data = elf_getdata(section, NULL);
	return data && data->d_buf && data->d_size ? data : NULL;
}

/* In place of elf_strptr(), which would decompress, and search for the NUL at each call. */
static struct strings strings_in(Elf *elf, size_t index)
{
	Elf_Data *data = data_of(elf_getscn(elf, index));
	char *last = data ? memrchr(data->d_buf, '\0', data->d_size) : NULL;

	return (struct strings){ last ? data->d_buf : NULL,
				 last ? last + 1 - (char *)data->d_buf : 0 };
}

static char *string_at(struct strings strings, size_t offset)
{
	return offset < strings.size ? strings.bytes + offset : "";
}

static Elf_Scn *section_named(Elf *elf, const char *wanted, GElf_Shdr *header)
{
	struct strings names;
	size_t index;

	if (elf_getshdrstrndx(elf, &index))
		return NULL;
	names = strings_in(elf, index);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) &&
		    !strcmp(string_at(names, header->sh_name), wanted))
			return section;
	return NULL;
}

/* Among aliases: one with a size, then one without underscores, then a global one. */
static int rank_of(const GElf_Sym *symbol, const char *name)
{
	int underscores = 0;

	while (underscores < 3 && name[underscores] == '_')
		underscores++;
	return 16 * !!symbol->st_size + 2 * (3 - underscores) +
	       (GELF_ST_BIND(symbol->st_info) != STB_LOCAL);
}

/* False if there is no such table. */
static bool add_table(struct elf_file *file, Elf *elf, const char *section_name)
{
	GElf_Shdr header, home;
	Elf_Data *table = data_of(section_named(elf, section_name, &header));
	struct strings names = strings_in(elf, table ? header.sh_link : SHN_UNDEF);
	GElf_Sym symbol;

	for (int i = 0; table && i < MAX_SYMBOLS && gelf_getsym(table, i, &symbol); i++) {
		char *name = string_at(names, symbol.st_name);
		int type = GELF_ST_TYPE(symbol.st_info);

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
		symbols_add(&file->symbols,
			    (struct symbol){ .start = symbol.st_value,
					     .size = symbol.st_size ?:
								      home.sh_addr + home.sh_size -
								     symbol.st_value,
					     .name = name,
					     .rank = rank_of(&symbol, name) });
	}
	return table;
}

static void add_plt(struct elf_file *file, Elf *elf)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got" };
	GElf_Shdr header;

	for (size_t i = 0; i < COUNT_OF(sections); i++)
		if (section_named(elf, sections[i], &header) && header.sh_size)
			symbols_add(&file->symbols, (struct symbol){ .start = header.sh_addr,
								     .size = header.sh_size,
								     .name = "[plt]" });
}

static bool add_debug_file(struct elf_file *file, char *owned_path, const struct build_id *id)
{
	auto_free char *path = owned_path;
	auto_close int fd = open_regular(AT_FDCWD, path, 0);
	Elf *elf = has_build_id(fd, id) ? open_elf(fd) : NULL;
	bool added = elf && add_table(file, elf, ".symtab");

	elf_end(elf);
	return added;
}

/* A stripped file's symbols may be installed apart, under its build id or its debug link. */
static void add_separate_symbols(struct elf_file *file, Elf *elf, const char *path)
{
	char hex[2 * BUILD_ID_BYTES + 1];
	const char *slash = strrchr(path, '/');
	struct build_id id;
	GElf_Shdr header;
	Elf_Data *link;

	if (!find_build_id(elf, &id))
		return;
	for (int i = 0; i < id.length; i++)
		sprintf(hex + 2 * i, "%02x", id.bytes[i]);
	if (add_debug_file(file, text_of("/usr/lib/debug/.build-id/%.2s/%s.debug", hex, hex + 2),
			   &id))
		return;
	link = data_of(section_named(elf, ".gnu_debuglink", &header));
	if (link && slash && !memchr(link->d_buf, '/', strnlen(link->d_buf, link->d_size)))
		add_debug_file(file,
			       text_of("%.*s/%.*s", (int)(slash - path), path,
				       (int)(link->d_size & 0xfff), (char *)link->d_buf),
			       &id);
}

/* A library's header may name any address, such as the start of its code. */
static void mark_entry(struct elf_file *file, Elf *elf)
{
	GElf_Ehdr header;
	GElf_Shdr section;
	struct symbol *entry;

	if (!gelf_getehdr(elf, &header) ||
	    (header.e_type != ET_EXEC && !section_named(elf, ".interp", &section)))
		return;
	entry = symbols_find(&file->symbols, header.e_entry);
	if (entry && entry->start == header.e_entry)
		entry->is_entry = true;
}

static struct elf_file *take_functions(Elf *elf, const char *path)
{
	struct elf_file *file = allocated(calloc(1, sizeof(*file)));
	GElf_Phdr header;

	if (elf && elf_kind(elf) == ELF_K_ELF) {
		for (int i = 0; file->segment_count < MAX_SEGMENTS && gelf_getphdr(elf, i, &header);
		     i++)
			if (header.p_type == PT_LOAD && header.p_flags & PF_X)
				file->segments[file->segment_count++] =
					(struct segment){ header.p_offset, header.p_vaddr,
							  header.p_filesz };
		if (!add_table(file, elf, ".symtab"))
			add_separate_symbols(file, elf, path);
		add_table(file, elf, ".dynsym");
		add_plt(file, elf);
		mark_entry(file, elf);
	}
	elf_end(elf);
	return file;
}

struct elf_file *elf_file_read(int fd, const char *path)
{
	return take_functions(open_elf(fd), path);
}

/* The workload's 64-bit vDSO is the same as ours. */
struct elf_file *elf_file_of_vdso(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	size_t bytes = image ? image->e_shoff + image->e_shnum * image->e_shentsize : 0;
	auto_free char *copy = allocated(calloc(1, bytes + 1));

	if (image)
		memcpy(copy, image, bytes);
	elf_version(EV_CURRENT);
	return take_functions(elf_memory(copy, bytes), "");
}

void elf_file_free(struct elf_file *file)
{
	symbols_clear(&file->symbols);
	free(file);
}

struct symbol *elf_file_function_at(struct elf_file *file, uint64_t offset, uint32_t *within)
{
	*within = offset;
	for (struct segment *s = file->segments; s < file->segments + file->segment_count; s++) {
		uint64_t address = offset - s->offset + s->address;
		struct symbol *symbol;

		if (offset - s->offset >= s->size)
			continue;
		symbol = symbols_find(&file->symbols, address);
		if (symbol)
			*within = address - symbol->start;
		return symbol;
	}
	return NULL;
}

/* GCC's names and Clang's. */
static unsigned int thunk_kind(const struct symbol *symbol)
{
	if (!symbol || symbol->name[0] != '_')
		return 0;
	if (!strcmp(symbol->name, "__x86_return_thunk"))
		return IN_RETURN_THUNK;
	return !fnmatch("__x86_indirect_thunk*", symbol->name, 0) ||
			       !fnmatch("__llvm_retpoline_*", symbol->name, 0) ?
		       IN_RETPOLINE :
		       0;
}

unsigned int elf_file_thunks_at(struct elf_file *file, uint64_t offset)
{
	uint32_t within;

	for (size_t i = 0; !file->was_searched && i < file->symbols.count; i++)
		file->has_retpolines |= thunk_kind(&file->symbols.list[i]) == IN_RETPOLINE;
	file->was_searched = true;
	return thunk_kind(elf_file_function_at(file, offset, &within)) |
	       (file->has_retpolines ? FILE_HAS_RETPOLINES : 0);
}

static bool is_named(const struct symbol *symbol, const char *name)
{
	auto_free char *plain = demangled(symbol->name);

	return !strcmp(symbol->name, name) || !strcmp(plain, name);
}

int elf_file_find_function(struct elf_file *file, const char *name, uint64_t *offset)
{
	bool found = false;

	for (size_t i = 0; i < file->symbols.count; i++) {
		const struct symbol *symbol = &file->symbols.list[i];

		if (!is_named(symbol, name) || strstr(symbol->name, ".cold"))
			continue;
		for (struct segment *s = file->segments; s < file->segments + file->segment_count;
		     s++) {
			if (symbol->start - s->address >= s->size)
				continue;
			if (found && *offset != symbol->start - s->address + s->offset)
				return 2;
			*offset = symbol->start - s->address + s->offset;
			found = true;
		}
	}
	return found;
}

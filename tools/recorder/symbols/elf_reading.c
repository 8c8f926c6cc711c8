#include "symbols/elf_reading.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/messages.h"

/* libelf reads what a header says, and a sparse file can say that it has terabytes. */
#define MAX_PROGRAM_HEADERS 256
#define MAX_NOTE_BYTES (64 << 10)
#define MAX_SECTION_BYTES (512 << 20)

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

Elf *elf_open(int fd)
{
	elf_version(EV_CURRENT);
	return has_plain_header(fd) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
}

bool elf_build_id(Elf *elf, struct build_id *id)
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
	Elf *elf = elf_open(fd);
	struct build_id id;
	bool same = elf_build_id(elf, &id) && id.length == wanted->length &&
		    !memcmp(id.bytes, wanted->bytes, id.length);

	elf_end(elf);
	return same;
}

Elf_Data *elf_section_data(Elf_Scn *section)
{
	Elf_Data *data = NULL;
	GElf_Shdr header;

	if (gelf_getshdr(section, &header) && header.sh_size <= MAX_SECTION_BYTES)
		data = elf_getdata(section, NULL);
	return data && data->d_buf && data->d_size ? data : NULL;
}

struct elf_strings elf_strings_in(Elf *elf, size_t index)
{
	Elf_Data *data = elf_section_data(elf_getscn(elf, index));
	char *last = data ? memrchr(data->d_buf, '\0', data->d_size) : NULL;

	return (struct elf_strings){ last ? data->d_buf : NULL,
				     last ? last + 1 - (char *)data->d_buf : 0 };
}

char *elf_string_at(struct elf_strings strings, size_t offset)
{
	return offset < strings.size ? strings.bytes + offset : "";
}

Elf_Scn *elf_section_named(Elf *elf, const char *wanted, GElf_Shdr *header)
{
	struct elf_strings names;
	size_t index;

	if (elf_getshdrstrndx(elf, &index))
		return NULL;
	names = elf_strings_in(elf, index);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) &&
		    !strcmp(elf_string_at(names, header->sh_name), wanted))
			return section;
	return NULL;
}

Elf_Data *elf_data_named(Elf *elf, const char *name, GElf_Shdr *header)
{
	return elf_section_data(elf_section_named(elf, name, header));
}

char *build_id_text(const struct build_id *id)
{
	char hex[2 * BUILD_ID_BYTES + 1] = "";

	for (int i = 0; i < id->length; i++)
		sprintf(hex + 2 * i, "%02x", id->bytes[i]);
	return text_of("%s", hex);
}

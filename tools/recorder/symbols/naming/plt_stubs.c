/*
 * Linkers differ in how they order and lay out the stubs. So each is decoded, and takes its name
 * from the relocation that fills the slot which it jumps through.
 */
#include "symbols/naming/plt_stubs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "arch/plt.h"
#include "base/messages.h"
#include "symbols/demangling.h"
#include "symbols/naming/relocations.h"

#define MAX_STUBS (1 << 18)

struct stub {
	uint64_t slot;
	uint64_t start;
	uint64_t size;
	const char *target;
};

struct stubs {
	struct stub *list;
	size_t count;
	struct symbols *functions;
};

static int by_slot(const void *first, const void *second)
{
	const struct stub *a = first, *b = second;

	return (a->slot > b->slot) - (a->slot < b->slot);
}

static void find_stubs(struct stubs *stubs, const Elf_Data *code, uint64_t address)
{
	size_t room = MIN(stubs->count + code->d_size / PLT_ALIGNMENT + 1, MAX_STUBS);

	stubs->list = allocated(reallocarray(stubs->list, room, sizeof(struct stub)));
	for (size_t at = 0; at < code->d_size && stubs->count < room; at += PLT_ALIGNMENT) {
		size_t size = MIN(code->d_size - at, arch_plt_stub_bytes);
		uint64_t slot = arch_plt_slot((uint8_t *)code->d_buf + at, size, address + at);

		if (slot)
			stubs->list[stubs->count++] = (struct stub){ slot, address + at, size, "" };
	}
}

/* Without a symbol, the value is the function that picks an implementation, and has its name. */
static void name_stub(const struct relocation *relocation, void *context)
{
	struct stubs *stubs = context;
	struct stub key = { .slot = relocation->address };
	struct stub *stub = bsearch(&key, stubs->list, stubs->count, sizeof(key), by_slot);
	struct symbol *picker;

	if (!stub)
		return;
	picker = *relocation->name ? NULL : symbols_find(stubs->functions, relocation->value);
	stub->target =
		picker && picker->start == relocation->value ? picker->name : relocation->name;
}

void add_plt_stubs(struct symbols *symbols, Elf *elf)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	struct stubs stubs = { .functions = symbols };

	for (size_t i = 0; i < COUNT_OF(sections); i++) {
		GElf_Shdr header;
		Elf_Data *code = elf_data_named(elf, sections[i], &header);

		if (!code)
			continue;
		/* For what is no stub, such as the code that binds them lazily. */
		symbols_add(symbols, (struct symbol){ .start = header.sh_addr,
						      .size = code->d_size,
						      .name = ".plt",
						      .rank = -1 });
		if (gelf_getclass(elf) == ELFCLASS64)
			find_stubs(&stubs, code, header.sh_addr);
	}
	if (stubs.count) {
		qsort(stubs.list, stubs.count, sizeof(struct stub), by_slot);
		for_each_relocation(elf, name_stub, &stubs);
	}
	for (size_t i = 0; i < stubs.count; i++) {
		const struct stub *stub = &stubs.list[i];
		size_t length = strnlen(stub->target, MAX_NAME_BYTES);
		const char *version = memchr(stub->target, '@', length) ?: stub->target + length;
		auto_free char *name = text_of("%.*s%s", (int)(version - stub->target),
					       stub->target, length ? "@plt" : ".plt");

		symbols_add(
			symbols,
			(struct symbol){ .start = stub->start, .size = stub->size, .name = name });
	}
	free(stubs.list);
}

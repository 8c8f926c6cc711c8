/*
 * kallsyms gives no sizes, and unlisted code lies between the listed. So each symbol gets an end
 * here, or a seccomp filter would take the name of whatever was loaded before it.
 */
#include "symbols/kernel_symbols.h"

#include <bpf/bpf.h>
#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/messages.h"

#define IMAGE "[kernel]"
#define BPF "[bpf]"
#define LONGEST_FUNCTION_BYTES (1 << 20)
#define MAX_SUBPROGRAMS 256
#define MODULE_CHECK_NS (10 * MILLISECOND)

struct ksymbol_event {
	struct perf_event_header header;
	uint64_t address;
	uint32_t length;
	uint16_t type, flags;
	char name[];
};

static struct symbols image, modules, programs;
static struct kernel_layout layout;

const struct kernel_layout *kernel_layout(void)
{
	return &layout;
}

/* `name` ends in a newline, which sets the image's own apart from a module's. */
static void note_section(const char *name, uint64_t address)
{
	static const struct {
		const char *name;
		uint64_t *address;
	} labels[] = {
		{ "_stext\n", &layout.text_start },
		{ "__sched_text_start\n", &layout.sched_start },
		{ "__sched_text_end\n", &layout.sched_end },
		{ "__lock_text_start\n", &layout.lock_start },
		{ "__lock_text_end\n", &layout.lock_end },
		{ "_sdata\n", &layout.data_start },
	};

	for (size_t i = 0; *name == '_' && i < COUNT_OF(labels); i++)
		if (!strcmp(name, labels[i].name))
			*labels[i].address = address;
}

bool symbol_name_matches(const char *name, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, name, 0))
			return true;
	return false;
}

/* Among the names of one address. Labels mark a section or a table. */
static int rank_of(char type, const char *name)
{
	static const char *const labels[] = { "*_array", "*_start", "*_end",
					      "*_begin", "*text",   NULL };

	if (symbol_name_matches(name, labels))
		return 0;
	if (symbol_name_matches(name, arch.alias_symbols))
		return 1;
	return type == 'T' ? 4 : type == 't' ? 3 : 2;
}

/* The names of modules outlive every table, and are few. */
static const char *kept_name(const char *module)
{
	static char **names;
	static size_t count;

	for (size_t i = count; i--;)
		if (!strcmp(names[i], module))
			return names[i];
	names = allocated(reallocarray(names, count + 1, sizeof(*names)));
	return names[count++] = text_of("%s", module);
}

/* Fill those of the tables that are given. */
static void read_kallsyms(struct symbols *of_image, struct symbols *of_modules,
			  struct symbols *of_programs)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	char line[1024];

	while (file && fgets(line, sizeof(line), file)) {
		char *rest, *name, *owner;
		uint64_t address = strtoull(line, &rest, 16);
		char type = *rest ? rest[1] : '\0';
		struct symbols *table;

		if (of_image && isupper(type))
			note_section(rest + 3, address);
		if (!address || (tolower(type) != 't' && tolower(type) != 'w'))
			continue;
		rest += 3;
		name = strsep(&rest, "\t\n");
		owner = rest && *rest == '[' ? strsep(&rest, "\n") : IMAGE;
		table = !strcmp(owner, IMAGE) ? of_image :
			!strcmp(owner, BPF)   ? of_programs :
						of_modules;
		if (table)
			symbols_add(table, (struct symbol){ .start = address,
							    .name = name,
							    .module = kept_name(owner),
							    .rank = rank_of(type, name) });
	}
	if (file)
		fclose(file);
}

/* A function ends where the next of its module starts. The last one has at least its page. */
static void give_sizes(struct symbols *symbols)
{
	uint64_t page = getpagesize();

	symbols_sort(symbols);
	for (size_t i = 0; i < symbols->count; i++) {
		struct symbol *symbol = &symbols->list[i], *next = symbol + 1;
		bool is_last = i + 1 == symbols->count || next->module != symbol->module ||
			       next->start - symbol->start > LONGEST_FUNCTION_BYTES;

		symbol->size = is_last ? page - symbol->start % page : next->start - symbol->start;
	}
}

/* Whether a module was loaded or removed since the last call. */
static bool modules_changed(void)
{
	static uint64_t known;
	auto_close int fd = open("/proc/modules", O_RDONLY | O_CLOEXEC);
	auto_free char *list = fd < 0 ? NULL : read_rest(fd, SIZE_MAX / 4, NULL);
	uint64_t before = known;

	known = 0;
	for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
		/* The name, and the state and address. The count of users between them varies. */
		char *word;

		for (int column = 0; (word = strsep(&line, " ")); column++)
			while (*word && column != 2 && column != 3)
				known = 31 * known + *word++;
	}
	return known != before;
}

/* Whether a BPF program was loaded or removed since the last call. Ids are not used twice. */
static bool programs_changed(void)
{
	static uint64_t known;
	uint64_t before = known;

	known = 0;
	for (uint32_t id = 0; !bpf_prog_get_next_id(id, &id);)
		known = 1000003 * known + id;
	return known != before;
}

/* Each function of a program, with its name from `listed` and its true length. */
static void add_program(uint32_t id, struct symbols *listed)
{
	uint64_t starts[MAX_SUBPROGRAMS] = {};
	uint32_t lengths[MAX_SUBPROGRAMS] = {};
	struct bpf_prog_info info = { .nr_jited_ksyms = MAX_SUBPROGRAMS,
				      .jited_ksyms = (uintptr_t)starts,
				      .nr_jited_func_lens = MAX_SUBPROGRAMS,
				      .jited_func_lens = (uintptr_t)lengths };
	auto_close int fd = bpf_prog_get_fd_by_id(id);
	uint32_t bytes = sizeof(info);

	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &bytes))
		return;
	for (size_t i = 0; i < MAX_SUBPROGRAMS && lengths[i]; i++) {
		struct symbol *symbol = symbols_find(listed, starts[i]);

		if (symbol && symbol->start == starts[i])
			symbols_add(&programs, (struct symbol){ .start = starts[i],
								.size = lengths[i],
								.name = symbol->name,
								.module = BPF });
	}
}

bool kernel_symbols_update(void)
{
	static bool has_read;
	bool new_modules = modules_changed(), new_programs = programs_changed();
	struct symbols listed = {};

	if (has_read && !new_modules && !new_programs)
		return image.count;
	symbols_clear(&modules);
	symbols_clear(&programs);
	read_kallsyms(has_read ? NULL : &image, &modules, &listed);
	has_read = true;
	give_sizes(&image);
	give_sizes(&modules);
	for (uint32_t id = 0; !bpf_prog_get_next_id(id, &id);)
		add_program(id, &listed);
	symbols_clear(&listed);
	return image.count;
}

void kernel_symbols_apply(const struct perf_event_header *header)
{
	struct ksymbol_event *event = (struct ksymbol_event *)header;

	symbols_remove(&programs, event->address);
	if (event->length && !(event->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		symbols_add(&programs,
			    (struct symbol){ .start = event->address,
					     .size = event->length,
					     .name = event->name,
					     .module = event->type == PERF_RECORD_KSYMBOL_TYPE_BPF ?
							       BPF :
							       IMAGE });
}

/* perf announces no modules, so we look when a sample may be in one. */
static void update_modules(void)
{
	static int64_t next_check_ns;

	if (now_ns() < next_check_ns)
		return;
	if (modules_changed()) {
		symbols_clear(&modules);
		read_kallsyms(NULL, &modules, NULL);
		give_sizes(&modules);
	}
	next_check_ns = now_ns() + MODULE_CHECK_NS;
}

struct symbol *kernel_symbol_at(uint64_t address)
{
	struct symbol *symbol = symbols_find(&image, address) ?: symbols_find(&programs, address);

	if (symbol || !image.count)
		return symbol;
	update_modules();
	return symbols_find(&modules, address);
}

/*
 * Small programs of the kinds that pay for thunks. They differ in how predictable their branches
 * are and in how much work lies between two calls, as real programs do. None calls the C library,
 * which has no thunks. arch/thunk_builds.h says how this file is built.
 */
#include <stddef.h>

#include "arch/thunk_builds.h"

/* Really called, as if it were in another file. */
#define CALLED static __attribute__((noipa))
#define WORDS 2048

static uint64_t seed = 1;
static volatile long result;
static char words[WORDS][12];

CALLED uint32_t draw(uint32_t below)
{
	seed = seed * 6364136223846793005 + 1442695040888963407;
	return (seed >> 32) * below >> 32;
}

static void make_words(void)
{
	seed = 1;
	for (int i = 0; i < WORDS; i++)
		for (int at = 0, length = 3 + draw(8); at < length; at++)
			words[i][at] = 'a' + draw(at < 2 ? 4 : 26);
}

CALLED int compare_words(const char *a, const char *b)
{
	for (; *a && *a == *b; a++)
		b++;
	return *a - *b;
}

/* A bytecode interpreter, which counts the steps of Collatz sequences. */

enum opcode {
	CONSTANT,
	LOAD,
	STORE,
	ADD,
	MULTIPLY,
	HALVE,
	IS_ODD,
	IS_ABOVE,
	UNLESS,
	JUMP,
	HALT
};

struct value {
	long number;
	bool is_number;
};

CALLED bool to_number(const struct value *value, long *number)
{
	*number = value->number;
	return value->is_number;
}

CALLED void arithmetic(enum opcode opcode, struct value *operands)
{
	long a, b;

	if (to_number(&operands[0], &a) && to_number(&operands[1], &b))
		operands->number = opcode == ADD ? a + b : a * b;
	else
		operands->is_number = false;
}

CALLED long interpret(const uint8_t *program, struct value *variables)
{
	static const void *const handlers[] = { &&constant,  &&load,  &&store,	&&calculate,
						&&calculate, &&halve, &&is_odd, &&is_above,
						&&unless,    &&jump,  &&halt };
	struct value stack[8] = {}, *top = stack;
	const uint8_t *next = program;

#define DISPATCH() goto *handlers[(next += 2)[-2]]
	DISPATCH();
constant:
	*++top = (struct value){ next[-1], true };
	DISPATCH();
load:
	*++top = variables[next[-1]];
	DISPATCH();
store:
	variables[next[-1]] = *top--;
	DISPATCH();
calculate:
	arithmetic(next[-2], --top);
	DISPATCH();
halve:
	top->number /= 2;
	DISPATCH();
is_odd:
	top->number &= 1;
	DISPATCH();
is_above:
	top->number = top->number > next[-1];
	DISPATCH();
unless:
	if (!top--->number)
		next = program + 2 * next[-1];
	DISPATCH();
jump:
	next = program + 2 * next[-1];
	DISPATCH();
halt:
	return variables[1].number;
}

static void run_interpreter(void)
{
	static const uint8_t program[][2] = {
		{ LOAD, 0 },  { IS_ABOVE, 1 }, { UNLESS, 21 }, { LOAD, 1 },	{ CONSTANT, 1 },
		{ ADD },      { STORE, 1 },    { LOAD, 0 },    { IS_ODD },	{ UNLESS, 17 },
		{ LOAD, 0 },  { CONSTANT, 3 }, { MULTIPLY },   { CONSTANT, 1 }, { ADD },
		{ STORE, 0 }, { JUMP, 0 },     { LOAD, 0 },    { HALVE },	{ STORE, 0 },
		{ JUMP, 0 },  { HALT },
	};

	for (int i = 0; i < 4; i++) {
		struct value variables[] = { { 1 + draw(100000), true }, { 0, true } };

		result = interpret((const uint8_t *)program, variables);
	}
}

/* A merge sort through a comparison function. */

typedef int comparison(const char *, const char *);

CALLED void merge_sort(const char **items, const char **spare, int count, comparison *compare)
{
	int half = count / 2, left = 0, right = half;

	if (count < 2)
		return;
	merge_sort(items, spare, half, compare);
	merge_sort(items + half, spare, count - half, compare);
	for (int i = 0; i < count; i++)
		if (right == count || (left < half && compare(items[left], items[right]) <= 0))
			spare[i] = items[left++];
		else
			spare[i] = items[right++];
	for (int i = 0; i < count; i++)
		((const char *volatile *)items)[i] = spare[i];
}

static void run_sort(void)
{
	static const char *items[200], *spare[200];

	seed = 1; /* the CPU learns most of these branches, as it does most of a real program's */
	for (int i = 0; i < 200; i++)
		items[i] = words[draw(WORDS)];
	merge_sort(items, spare, 200, compare_words);
}

/* A treap whose keys come and go. */

static struct node {
	struct node *below[2];
	const char *key;
	uint32_t priority;
} nodes[WORDS], *root;

CALLED struct node *rotate(struct node *node, int side)
{
	struct node *risen = node->below[side];

	node->below[side] = risen->below[!side];
	risen->below[!side] = node;
	return risen;
}

CALLED struct node *sink(struct node *node)
{
	int side;

	if (!node->below[0] || !node->below[1])
		return node->below[0] ?: node->below[1];
	side = node->below[1]->priority > node->below[0]->priority;
	node = rotate(node, side);
	node->below[!side] = sink(node->below[!side]);
	return node;
}

/* Removes the word if it is there, and else adds it. */
CALLED struct node *toggle(struct node *node, int word, comparison *compare)
{
	struct node *below;
	int order;

	if (!node) {
		nodes[word] = (struct node){ .key = words[word], .priority = draw(1 << 30) };
		return &nodes[word];
	}
	order = compare(words[word], node->key);
	if (!order)
		return sink(node);
	below = node->below[order > 0] = toggle(node->below[order > 0], word, compare);
	return below && below->priority > node->priority ? rotate(node, order > 0) : node;
}

static void run_tree(void)
{
	for (int i = 0; i < 100; i++)
		root = toggle(root, draw(WORDS), compare_words);
}

/* A recursive parser of records with nested lists, which tells a handler what it finds. */

struct handler {
	void (*on_word)(const char *start, const char *end);
	void (*on_number)(long number);
	void (*on_list)(int depth);
};

static char document[1 << 14];

CALLED void note_word(const char *start, const char *end)
{
	result += *start == 'a' ? end - start : 1;
}

CALLED void note_number(long number)
{
	result ^= number;
}

CALLED void note_list(int depth)
{
	if (depth > result)
		result = depth;
}

CALLED const char *skip_blanks(const char *at)
{
	while (*at == ' ' || *at == '\n')
		at++;
	return at;
}

CALLED const char *parse_atom(const char *at, const struct handler *handler)
{
	const char *start = at;
	long number = 0;

	for (; *at >= '0' && *at <= '9'; at++)
		number = 10 * number + *at - '0';
	if (at > start) {
		handler->on_number(number);
		return at;
	}
	while (*at >= 'a')
		at++;
	handler->on_word(start, at);
	return at;
}

CALLED const char *parse(const char *at, const struct handler *handler, int depth)
{
	if (*at != '(')
		return parse_atom(at, handler);
	handler->on_list(depth);
	for (at = skip_blanks(at + 1); *at != ')'; at = skip_blanks(at))
		at = parse(at, handler, depth + 1);
	return at + 1;
}

/* A formatter, which writes such records to a stream. */

struct stream {
	void (*put)(struct stream *stream, const char *bytes, int count);
	char *at;
};

CALLED void put_in_memory(struct stream *stream, const char *bytes, int count)
{
	while (count--)
		*stream->at++ = *bytes++;
}

CALLED int length_of(const char *word)
{
	int length = 0;

	while (((const volatile char *)word)[length])
		length++;
	return length;
}

CALLED void put_number(struct stream *stream, uint32_t number)
{
	char digits[10], *first = digits + sizeof(digits);

	do
		*--first = '0' + number % 10;
	while (number /= 10);
	stream->put(stream, first, digits + sizeof(digits) - first);
}

CALLED void format(struct stream *stream, const char *pattern, const char *word, uint32_t number)
{
	while (*pattern) {
		const char *start = pattern;

		while (*pattern && *pattern != '%')
			pattern++;
		stream->put(stream, start, pattern - start);
		if (!*pattern)
			break;
		if (pattern[1] == 's')
			stream->put(stream, word, length_of(word));
		else
			put_number(stream, number);
		pattern += 2;
	}
}

static void write_document(void)
{
	struct stream stream = { put_in_memory, document };

	for (int i = 0; i < 100; i++)
		format(&stream, i % 4 ? "(name %s (size %u))\n" : "(group (%s %u) (%u))\n",
		       words[draw(WORDS)], draw(1 << draw(24)));
	*stream.at = 0;
}

static void prepare_parser(void)
{
	make_words();
	write_document();
}

static void run_parser(void)
{
	static const struct handler handler = { note_word, note_number, note_list };

	for (const char *at = document; *at; at = skip_blanks(at))
		at = parse(at, &handler, 0);
}

/* Layers of checks and tables of operations above a little copying, as in a kernel. */

static struct file {
	const struct operations {
		int (*permit)(const struct file *file, int access);
		long (*transfer)(struct file *file, long *buffer, int count);
	} * operations;
	int users, access;
	long position, total, data[64];
} files[16];

CALLED int permit(const struct file *file, int access)
{
	return file->access & access ? 0 : -1;
}

CALLED long read_data(struct file *file, long *buffer, int count)
{
	for (int i = 0; i < count; i++)
		buffer[i] = file->data[(file->position + i) % 64];
	return count;
}

CALLED long write_data(struct file *file, long *buffer, int count)
{
	for (int i = 0; i < count; i++)
		file->data[(file->position + i) % 64] = buffer[i] + i;
	return count;
}

CALLED struct file *take_file(unsigned int number)
{
	if (number >= 16 || !files[number].operations)
		return NULL;
	files[number].users++;
	return &files[number];
}

CALLED int verify(const struct file *file, int count)
{
	if (count < 0 || file->position + count < 0)
		return -1;
	return file->operations->permit(file, 1) ? -2 : 0;
}

CALLED void account(struct file *file, long done)
{
	file->position += done;
	file->total += done * sizeof(long);
}

CALLED long transfer(struct file *file, long *buffer, int count)
{
	long done = verify(file, count) ?: file->operations->transfer(file, buffer, count);

	if (done > 0)
		account(file, done);
	return done;
}

CALLED long request(unsigned int number, long *buffer, int count)
{
	struct file *file = take_file(number);
	long done = file ? transfer(file, buffer, count) : -1;

	if (file)
		file->users--;
	return done;
}

static void prepare_layers(void)
{
	static const struct operations kinds[] = { { permit, read_data }, { permit, write_data } };

	for (int i = 0; i < 16; i++)
		files[i] = (struct file){ .operations = &kinds[i % 2], .access = 1 };
}

static void run_layers(void)
{
	static long buffer[16];

	for (int i = 0; i < 500; i++)
		result = request(i % 16, buffer, i % 3 ? 4 : 16);
}

/*
 * A large program: a hundred methods, whose code does not fit in the cache of decoded instructions.
 * They reach their state through pointers, check it, and call each other.
 */

static struct object {
	struct object *parent;
	struct context *context;
	long fields[6];
	uint8_t kind, flags;
} objects[256];

static struct context {
	struct object **top, *stack[8];
	long budget;
} context;

CALLED struct object *enter(struct context *in, struct object *object)
{
	if (!object->kind || in->budget < 0)
		return NULL;
	*in->top++ = object;
	in->budget += object->fields[0] & 3;
	return object->flags & 1 ? object->parent : object;
}

CALLED long leave(struct context *in, int field)
{
	struct object *object = *--in->top;

	object->fields[field] += object->parent->fields[field] & 7;
	return object->fields[field];
}

#define METHOD(n)                                                                 \
	CALLED long inner_##n(struct object *object, long value)                  \
	{                                                                         \
		struct object *owner = object->parent;                            \
                                                                                  \
		if (owner->kind > n % 3 + 3 || value < 0)                         \
			return leave(owner->context, n % 6);                      \
		if (owner->parent->flags & 2 << n % 3)                            \
			value += owner->parent->fields[n % 5] * n;                \
		object->fields[n % 6] = (value ^ owner->fields[n % 4]) & 0xffff;  \
		return object->fields[n % 3] + n;                                 \
	}                                                                         \
	CALLED long method_##n(struct object *object, long value)                 \
	{                                                                         \
		struct object *target = enter(object->context, object);           \
                                                                                  \
		if (!target)                                                      \
			return -n;                                                \
		value = inner_##n(target, value + target->parent->fields[n % 4]); \
		if (object->parent->kind != n % 4)                                \
			object->parent->fields[n % 5] = (value >> n % 3) + n;     \
		value += leave(object->context, n % 6);                           \
		return object->context->budget > 0 ? value & 0xfff : n;           \
	}
#define METHOD_NAME(n) method_##n,
/* clang-format off */
#define TEN(of, n) of(n##0) of(n##1) of(n##2) of(n##3) of(n##4) \
		   of(n##5) of(n##6) of(n##7) of(n##8) of(n##9)
#define HUNDRED(of) TEN(of, 10) TEN(of, 11) TEN(of, 12) TEN(of, 13) TEN(of, 14) \
		    TEN(of, 15) TEN(of, 16) TEN(of, 17) TEN(of, 18) TEN(of, 19)
/* clang-format on */

HUNDRED(METHOD)

static void prepare_objects(void)
{
	seed = 1;
	context = (struct context){ .top = context.stack, .budget = 1 };
	for (int i = 0; i < 256; i++)
		objects[i] = (struct object){ &objects[draw(256)], &context, .kind = 1 + draw(3),
					      .flags = draw(16) };
}

static void run_objects(void)
{
	static long (*const methods[])(struct object *, long) = { HUNDRED(METHOD_NAME) };

	for (int i = 0; i < 300; i++)
		result = methods[i * 37 % 100](&objects[i % 256], i);
}

static const struct thunk_build build = {
	.form = { THUNK_FORM },
	.thunks_start = replicas_start,
	.thunks_end = replicas_end,
	.returns = &replica_returns,
	.branches = &replica_branches,
	.bodies = {
		{ "interpreter", make_words, run_interpreter },
		{ "sort", make_words, run_sort },
		{ "tree", make_words, run_tree },
		{ "formatter", make_words, write_document },
		{ "parser", prepare_parser, run_parser },
		{ "objects", prepare_objects, run_objects },
		{ "layers", prepare_layers, run_layers },
	},
};

static const struct thunk_build *const listed __attribute__((used, section("thunk_builds"))) =
	&build;

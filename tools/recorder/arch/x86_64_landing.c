/* The encodings are those of the opcode maps in Intel's manual, volume 2, appendix A. */
#include <string.h>

#include "arch/landing.h"

#define LONGEST_CALL 7
#define REX_WIDE 8

enum role_in_flow {
	UNKNOWN,
	PLAIN,
	CONDITIONAL,
	CALL
};

struct instruction {
	enum role_in_flow role;
	int bytes;
	int pushed;
};

/*
 * What follows each opcode, 16 to a row:
 *   -  nothing               m  a ModRM byte            M  that and 1 byte    Z  that and 2 or 4
 *   b  1 byte                z  2 or 4 bytes            q  2, 4 or 8 bytes
 *   j  a condition's 1 byte  J  its 4 bytes             c  a call's 4 bytes   g  ModRM decides
 * A dot is what leaves the flow, is rare, or is so slow that its samples are its own.
 */
static const char one_byte_map[] = "mmmmbz..mmmmbz.."
				   "mmmmbz..mmmmbz.."
				   "mmmmbz..mmmmbz.."
				   "mmmmbz..mmmmbz.."
				   "................"
				   "----------------"
				   "...m....zZbM...."
				   "jjjjjjjjjjjjjjjj"
				   "MZ.Mmm..mmmm.m.."
				   "-.......--..-..."
				   "........bz......"
				   "bbbbbbbbqqqqqqqq"
				   "MM....MZ.-......"
				   "mmmm............"
				   "........c......."
				   "......gg......mg";
static const char two_byte_map[] = ".............m.."
				   "mmmmmmmmm.....mm"
				   "........mmmmmmmm"
				   "................"
				   "mmmmmmmmmmmmmmmm"
				   "m.mmmmmmmmmmmm.m"
				   "mmmmmmmmmmmmmmmm"
				   "MMMMmmm-......mm"
				   "JJJJJJJJJJJJJJJJ"
				   "mmmmmmmmmmmmmmmm"
				   "...mMm.....mMm.m"
				   "...m..mmm.Mmmmmm"
				   "..M.MMM.--------"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmm.";

static int operand_bytes(const uint8_t *modrm)
{
	int mod = modrm[0] >> 6, base = modrm[0] & 7, sib = mod != 3 && base == 4;

	if (sib)
		base = modrm[1] & 7;
	return 1 + sib + (mod == 1 ? 1 : mod == 2 || (mod == 0 && base == 5) ? 4 : 0);
}

/* TEST, NOT, NEG, MUL and DIV share two opcodes; INC, DEC, CALL, JMP and PUSH a third. */
static char shape_in_group(uint8_t opcode, int member)
{
	return (opcode == 0xff ? "mmC...m." : opcode == 0xf7 ? "Z.mmmm.." : "M.mmmm..")[member];
}

/* Moves `at` past the opcode. */
static char shape_of(const uint8_t **at)
{
	uint8_t opcode = *(*at)++;
	int map = 1;

	if (opcode == 0xc4)
		map = *(*at)++ & 31;
	if (opcode == 0xc4 || opcode == 0xc5)
		++*at;
	else if (opcode != 0x0f)
		return one_byte_map[opcode] == 'g' ? shape_in_group(opcode, **at >> 3 & 7) :
						     one_byte_map[opcode];
	else if (**at == 0x38 || **at == 0x3a)
		map = *(*at)++ == 0x38 ? 2 : 3;
	opcode = *(*at)++;
	return map == 1 ? two_byte_map[opcode] : map == 2 ? 'm' : map == 3 ? 'M' : '.';
}

static int words_pushed(const uint8_t *opcode)
{
	if (opcode[0] == 0x83 && opcode[1] == 0xec) /* sub $n, %rsp */
		return (int8_t)opcode[2] / 8;
	return (opcode[0] & 0xf8) == 0x50;
}

/* It may read up to 16 bytes. */
static struct instruction decode(const uint8_t *start)
{
	struct instruction found = { .role = PLAIN };
	const uint8_t *at = start;
	bool wide = false;
	int full = 4;
	char shape;

	for (; at < start + 4 && memchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3", *at, 10); at++)
		full = *at == 0x66 ? 2 : full;
	if ((*at & 0xf0) == 0x40 && (wide = *at++ & REX_WIDE))
		full = 4;
	found.pushed = words_pushed(at);
	shape = shape_of(&at);
	if (strchr("mMZC", shape))
		at += operand_bytes(at);
	if (strchr("bMj", shape))
		at += 1;
	else if (strchr("zZqJc", shape))
		at += shape == 'q' && wide ? 8 : full;
	found.bytes = at - start;
	if (strchr(".jJcC", shape))
		found.role = shape == '.' ? UNKNOWN : strchr("jJ", shape) ? CONDITIONAL : CALL;
	return found;
}

/*
 * How many instructions lead from `from` straight to `to`, or 0 if none do. A conditional branch
 * is one with the instruction before it, since CPUs fuse the two.
 */
static int steps_between(const uint8_t *from, const uint8_t *to, int *pushed)
{
	int steps = 0;

	for (*pushed = 0; from < to;) {
		struct instruction next = decode(from);

		if (next.role == UNKNOWN || next.role == CALL)
			return 0;
		steps += next.role == PLAIN || !steps;
		*pushed += next.pushed;
		from += next.bytes;
	}
	return from == to ? steps : 0;
}

static bool follows_call(const uint8_t *code, struct landing *landing)
{
	int32_t distance;

	if (code[-5] == 0xe8) {
		memcpy(&distance, code - 4, sizeof(distance));
		landing->callee = landing->destination + distance;
		return true;
	}
	for (int bytes = 2; bytes <= LONGEST_CALL; bytes++)
		if (code[-bytes] == 0xff && decode(code - bytes).role == CALL &&
		    decode(code - bytes).bytes == bytes)
			return true;
	return false;
}

/* The kernel writes the LFENCE form in place of a thunk's call: lfence, then call or jmp *%reg. */
static bool follows_fence(const uint8_t *here)
{
	const uint8_t *branch = here + (*here == 0x41);

	return !memcmp(here - 3, "\x0f\xae\xe8", 3) && branch[0] == 0xff &&
	       ((branch[1] & 0xf8) == 0xd0 || (branch[1] & 0xf8) == 0xe0);
}

/* A jump that is the first instruction after a return takes its samples with it. */
static bool jumps_to(uint64_t address, uint64_t from, const uint8_t *code)
{
	int32_t distance;

	memcpy(&distance, code + 1, sizeof(distance));
	return (code[0] == 0xe9 && from + 5 + distance == address) ||
	       (code[0] == 0xeb && from + 2 + (int8_t)code[1] == address);
}

struct landing arch_landing(uint64_t address, const struct surroundings *around)
{
	uint8_t code[sizeof(around->code) + 16] = {};
	const uint8_t *here = code + CODE_BEFORE;
	struct landing returned = { .flags = SAMPLE_AFTER_RETURN,
				    .destination = around->stack[STACK_BELOW - 1] };

	memcpy(code, around->code, sizeof(around->code));
	if (follows_fence(here))
		return (struct landing){ .flags = SAMPLE_AFTER_BRANCH, .destination = address };
	if (jumps_to(address, returned.destination, around->code_returned_to))
		return returned;
	for (int back = 1; back <= CODE_BEFORE - LONGEST_CALL; back++) {
		struct landing found = { .destination = address - back };
		int steps;

		/* A retpoline takes its target from a register, and leaves it below the stack. */
		if (follows_call(here - back, &found))
			found.flags = SAMPLE_AFTER_RETURN;
		else if (around->pointed_at >> back & 1 ||
			 around->stack[STACK_BELOW - 1] == found.destination)
			found.flags = SAMPLE_AFTER_BRANCH;
		steps = found.flags ? steps_between(here - back, here, &found.pushed) : 0;
		if (steps == 2)
			found.flags |= SAMPLE_ONE_FURTHER;
		if (steps == 1 || steps == 2)
			return found;
	}
	return (struct landing){};
}

#include "arch/replicas.h"

#include "base/messages.h"

/*
 * Only the form with a memory operand clears buffers. The kernel gives it a writable data segment,
 * for which it is quickest, and a program's stack segment is one.
 */
#define CLEAR_BUFFERS "verw %[selector]\n"

/* 32 calls that never return, as in __switch_to_asm(). */
#define FILL_RSB                               \
	"mov $16, %%r8d\n"                     \
	"1: call 2f\nint3\n2: call 3f\nint3\n" \
	"3: add $16, %%rsp\ndec %%r8d\njnz 1b\nlfence\n"

/* As clear_bhb_loop(): five nested calls, in each of which five rounds of two branches are taken.
 */
__asm__(".pushsection .text\n.balign 64\n"
	"flood_history: mov $5, %ecx\ncall 1f\nlfence\nret\n"
	".balign 64, 0xcc\n.skip 27, 0xcc\n1: call 2f\nret\n"
	".balign 64, 0xcc\n.skip 14, 0xcc\n2: mov $5, %r8d\n"
	"3: jmp 4f\nnop\n4: sub $1, %r8d\njnz 3b\nsub $1, %ecx\njnz 1b\nret\n"
	".popsection");

/*
 * Untraining runs through a return thunk's own bytes as the operand of another instruction, so that
 * the CPU forgets what it knew of them. It then returns through that thunk.
 */
__asm__(".pushsection .text\n.balign 64\n.skip 62, 0xcc\n"
	"forget_safe_return: .byte 0x48, 0xb8\n" /* a movabs into %rax, of the next 8 bytes */
	"1: lea 8(%rsp), %rsp\nret\nint3\nint3\n"
	"lfence\ncall 1b\nud2\n"
	".balign 64\n.skip 63, 0xcc\n"
	"forget_return: .byte 0xf6\n" /* a test, of the next 2 bytes */
	"1: ret\nint3\n"
	"lfence\njmp 1b\nint3\n"
	".popsection");

/* The sequences make calls, which must not write in the red zone. They may change %rax and %rcx. */
#define SYSCALL_LOOP(name, before, after)                                                       \
	__attribute__((aligned(64))) bool name(const struct raw_syscall calls[2], long repeats) \
	{                                                                                       \
		static unsigned short selector;                                                 \
		long results = 0, result;                                                       \
                                                                                                \
		__asm__("mov %%ss, %0" : "=r"(selector));                                       \
		for (long i = 0; i < 2 * repeats; i++) {                                        \
			const struct raw_syscall *call = &calls[i & 1];                         \
                                                                                                \
			__asm__ volatile("lea -128(%%rsp), %%rsp\n" before                      \
					 "mov %[result], %%rax\nsyscall\n"                      \
					 "mov %%rax, %[result]\n" after "lea 128(%%rsp), %%rsp" \
					 : [result] "=b"(result)                                \
					 : "0"(call->number), "D"(call->arguments[0]),          \
					   "S"(call->arguments[1]),                             \
					   "d"(call->arguments[2]), [selector] "m"(selector)    \
					 : "rax", "rcx", "r8", "r11", "cc", "memory");          \
			results |= result;                                                      \
		}                                                                               \
		return results >= 0;                                                            \
	}

#define BOTH_PLACES(name, sequence)                      \
	static syscall_loop name##_before, name##_after; \
	SYSCALL_LOOP(name##_before, sequence, "")        \
	SYSCALL_LOOP(name##_after, "", sequence)

SYSCALL_LOOP(arch_plain_syscalls, "", "")
BOTH_PLACES(verw, CLEAR_BUFFERS)
BOTH_PLACES(lfence, "lfence\n")
BOTH_PLACES(rsb_fill, FILL_RSB)
BOTH_PLACES(bhb_loop, "call flood_history\n")
BOTH_PLACES(untrain_safe_ret, "call forget_safe_return\n")
BOTH_PLACES(untrain_ret, "call forget_return\n")

const struct replica replicas[] = {
	{ "verw", verw_before, verw_after },
	{ "lfence", lfence_before, lfence_after },
	{ "rsb_fill", rsb_fill_before, rsb_fill_after },
	{ "bhb_loop", bhb_loop_before, bhb_loop_after },
	{ "untrain_safe_ret", untrain_safe_ret_before, untrain_safe_ret_after },
	{ "untrain_ret", untrain_ret_before, untrain_ret_after },
};

const size_t replica_count = COUNT_OF(replicas);
_Static_assert(COUNT_OF(replicas) <= MOST_REPLICAS, "raise MOST_REPLICAS");

/* Each addition waits for the one before. Some CPUs would fold additions of a constant together. */
void arch_spend_cycles(long cycles)
{
	long sum = cycles;

	for (; cycles > 0; cycles -= 64)
		__asm__ volatile(".rept 64\nadd %1, %0\n.endr" : "+r"(sum) : "r"(cycles) : "cc");
}

/* What the kernel's vectors run on each entry from user mode: arch/arm64/include/asm/assembler.h.
 */
#include "arch/replicas.h"

#include <sys/auxv.h>

#include "base/messages.h"

/* SB where the CPU has it, as the kernel patches it. The assembler may not know the name. */
#define BARRIER "cbz %[has_sb], 2f\n.inst 0xd50330ff\nb 3f\n2: dsb nsh\nisb\n3:\n"
#define FLOOD_HISTORY(rounds) "mov x9, #" #rounds "\n1: b . + 4\nsubs x9, x9, #1\nb.ne 1b\n" BARRIER
#define CLEAR_HISTORY "hint #22\nisb\n"

static unsigned long hardware_features;

__attribute__((constructor)) static void read_features(void)
{
	hardware_features = getauxval(AT_HWCAP);
}

#define SYSCALL_LOOP(name, before, after)                                                       \
	__attribute__((aligned(64))) bool name(const struct raw_syscall calls[2], long repeats) \
	{                                                                                       \
		unsigned long has_sb = hardware_features & HWCAP_SB;                            \
		long results = 0;                                                               \
                                                                                                \
		for (long i = 0; i < 2 * repeats; i++) {                                        \
			const struct raw_syscall *call = &calls[i & 1];                         \
			register long number __asm__("x8") = call->number;                      \
			register long result __asm__("x0") = call->arguments[0];                \
			register long second __asm__("x1") = call->arguments[1];                \
			register long third __asm__("x2") = call->arguments[2];                 \
                                                                                                \
			__asm__ volatile(before "svc #0\n" after                                \
					 : "+&r"(result)                                        \
					 : "r"(number), "r"(second),                            \
					   "r"(third), [has_sb] "r"(has_sb)                     \
					 : "x9", "cc", "memory");                               \
			results |= result;                                                      \
		}                                                                               \
		return results >= 0;                                                            \
	}

#define BOTH_PLACES(name, sequence)                      \
	static syscall_loop name##_before, name##_after; \
	SYSCALL_LOOP(name##_before, sequence, "")        \
	SYSCALL_LOOP(name##_after, "", sequence)

/* The rounds that spectre_bhb_loop_affected() gives for one CPU or another. */
#define FOR_EACH_LOOP(DO) DO(8) DO(11) DO(24) DO(32) DO(38) DO(132)
#define DEFINE(rounds) BOTH_PLACES(bhb_loop_##rounds, FLOOD_HISTORY(rounds))
#define LIST(rounds) { "bhb_loop_" #rounds, bhb_loop_##rounds##_before, bhb_loop_##rounds##_after },

SYSCALL_LOOP(arch_plain_syscalls, "", "")
BOTH_PLACES(clearbhb, CLEAR_HISTORY)
FOR_EACH_LOOP(DEFINE)

const struct replica replicas[] = { { "clearbhb", clearbhb_before, clearbhb_after },
				    FOR_EACH_LOOP(LIST) };

const size_t replica_count = COUNT_OF(replicas);
_Static_assert(COUNT_OF(replicas) <= MOST_REPLICAS, "raise MOST_REPLICAS");

/* Each addition waits for the one before. */
void arch_spend_cycles(long cycles)
{
	long sum = cycles;

	for (; cycles > 0; cycles -= 64)
		__asm__ volatile(".rept 64\nadd %0, %0, %1\n.endr" : "+r"(sum) : "r"(cycles));
}

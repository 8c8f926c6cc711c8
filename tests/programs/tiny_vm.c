/*
 * A virtual machine whose exits are known: tiny_vm WRITES CPUIDS [DELAY_NS [SPINS [TAIL_NS]]]
 *
 * The guest writes to a port, which this program handles in DELAY_NS, and then runs CPUID, which
 * the kernel handles. It counts down from SPINS, or forever from -1, and halts. The program then
 * goes on for TAIL_NS.
 */
#include <stdio.h>

#ifdef __x86_64__
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>

#define PAGE 4096

extern const char guest_start[], guest_end[];

/* Each loop counts one register down to zero. CPUID leaves those three alone. */
__asm__(".pushsection .rodata\n"
	".code16\n"
	"guest_start:\n"
	"1:	sub $1, %esi; jc 2f; out %al, $0x10; jmp 1b\n"
	"2:	sub $1, %edi; jc 3f; xor %eax, %eax; cpuid; jmp 2b\n"
	"3:	cmp $-1, %ebp; je 3b; sub $1, %ebp; jnc 3b\n"
	"	hlt\n"
	"guest_end:\n"
	".code64\n"
	".popsection");

static int checked(int result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

#define ask(fd, request, argument) checked(ioctl(fd, request, argument), #request)

static long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void spin(long long length_ns)
{
	if (length_ns)
		for (long long end_ns = now_ns() + length_ns; now_ns() < end_ns;)
			;
}

static int make_vcpu(int kvm, struct kvm_regs *registers)
{
	int vm = ask(kvm, KVM_CREATE_VM, 0), vcpu;
	void *memory = memcpy(aligned_alloc(PAGE, PAGE), guest_start, guest_end - guest_start);
	struct kvm_userspace_memory_region region = { .memory_size = PAGE,
						      .userspace_addr = (__u64)memory };
	struct kvm_sregs segments;

	ask(vm, KVM_SET_TSS_ADDR, 0xfffbd000UL);
	ask(vm, KVM_SET_USER_MEMORY_REGION, &region);
	vcpu = ask(vm, KVM_CREATE_VCPU, 0);
	ask(vcpu, KVM_GET_SREGS, &segments);
	segments.cs.base = segments.cs.selector = 0;
	ask(vcpu, KVM_SET_SREGS, &segments);
	ask(vcpu, KVM_SET_REGS, registers);
	return vcpu;
}

int main(int argc, char **argv)
{
	long long numbers[5] = {};
	struct kvm_regs registers = { .rflags = 2 };
	int kvm = checked(open("/dev/kvm", O_RDWR), "/dev/kvm"), vcpu;
	struct kvm_run *run;

	for (int i = 1; i < argc && i <= 5; i++)
		numbers[i - 1] = atoll(argv[i]);
	registers.rsi = numbers[0];
	registers.rdi = numbers[1];
	registers.rbp = numbers[3];
	vcpu = make_vcpu(kvm, &registers);
	run = mmap(NULL, ask(kvm, KVM_GET_VCPU_MMAP_SIZE, 0), PROT_READ | PROT_WRITE, MAP_SHARED,
		   vcpu, 0);
	checked(run == MAP_FAILED ? -1 : 0, "mmap");
	for (;;) {
		if (ioctl(vcpu, KVM_RUN, 0)) {
			checked(errno == EINTR ? 0 : -1, "KVM_RUN");
		} else if (run->exit_reason == KVM_EXIT_IO) {
			spin(numbers[2]);
		} else if (run->exit_reason == KVM_EXIT_HLT) {
			spin(numbers[4]);
			return 0;
		} else {
			errx(1, "the guest stopped with KVM's reason %u", run->exit_reason);
		}
	}
}
#else
int main(void)
{
	fputs("tiny_vm's guest is x86 code\n", stderr);
	return 1;
}
#endif

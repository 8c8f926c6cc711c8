#include "machine.h"

#include <cpuid.h>
#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "clock.h"
#include "files.h"
#include "messages.h"
#include "recording/store.h"

#define MAX_FILE_BYTES (16 << 20)
#define CPUID_HYPERVISOR_PRESENT (1U << 31)
#define CPUID_INVLPGB (1U << 3) /* in EBX of leaf 0x80000008 */
#define CPUID_SBPB (1U << 27)	/* in EAX of leaf 0x80000021 */

static const char *const copied[] = {
	"/proc/{cmdline,cpuinfo,version,meminfo,config.gz}",
	"/proc/sys/kernel/{osrelease,random/boot_id}",
	"/sys/devices/system/cpu/vulnerabilities/*",
	"/sys/devices/system/cpu/{online,smt/control,smt/active}",
	"/sys/devices/system/cpu/cpu[0-9]*/cpufreq/scaling_governor",
	"/sys/devices/system/clocksource/clocksource0/current_clocksource",
	"/sys/kernel/{security/lockdown,mm/transparent_hugepage/enabled}",
	"/sys/class/dmi/id/{sys_vendor,product_name,bios_version}",
};

static char *read_bytes(const char *path, size_t *length)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : read_rest(fd, MAX_FILE_BYTES, length);
}

static void copy_file(const char *path)
{
	size_t length;
	auto_free char *bytes = read_bytes(path, &length);
	auto_free char *name = text_of("machine%s", path);

	if (bytes)
		store_write(name, bytes, length);
}

/* The notes themselves are not kept: some hold kernel addresses. */
static void save_build_id(void)
{
	size_t length = 0, at = 0;
	auto_free char *notes = read_bytes("/sys/kernel/notes", &length);
	Elf64_Nhdr note;
	char hex[129];

	while (at + sizeof(note) <= length) {
		size_t name = at + sizeof(note), value;

		memcpy(&note, notes + at, sizeof(note));
		value = name + ((note.n_namesz + 3UL) & ~3UL);
		at = value + ((note.n_descsz + 3UL) & ~3UL);
		if (at > length || note.n_type != NT_GNU_BUILD_ID || strcmp(notes + name, "GNU") ||
		    note.n_descsz > sizeof(hex) / 2)
			continue;
		for (size_t i = 0; i < note.n_descsz; i++)
			sprintf(hex + 2 * i, "%02x", (unsigned char)notes[value + i]);
		store_write("machine/build-id", hex, 2 * note.n_descsz);
		return;
	}
}

static const char *hypervisor(void)
{
	static unsigned int signature[4];
	unsigned int a, b, c, d;

	__cpuid(1, a, b, c, d);
	if (c & CPUID_HYPERVISOR_PRESENT)
		__cpuid(0x40000000, a, signature[0], signature[1], signature[2]);
	return (const char *)signature;
}

bool machine_is_emulated(void)
{
	return !strcmp(hypervisor(), "TCGTCGTCGTCG");
}

/* Mitigations change whether the kernel uses these, and /proc/cpuinfo shows neither. */
static void save_hidden_features(void)
{
	unsigned int a, b, c, d;
	bool invlpgb = __get_cpuid(0x80000008, &a, &b, &c, &d) && b & CPUID_INVLPGB;
	bool sbpb = __get_cpuid(0x80000021, &a, &b, &c, &d) && a & CPUID_SBPB;
	auto_free char *names = text_of("%s%s", invlpgb ? "invlpgb\n" : "", sbpb ? "sbpb\n" : "");

	store_write("machine/cpuid-features", names, strlen(names));
}

void machine_save(void)
{
	auto_free char *config = NULL;
	struct utsname system;

	for (size_t i = 0; i < COUNT_OF(copied); i++) {
		glob_t found;

		if (!glob(copied[i], GLOB_BRACE, NULL, &found))
			for (size_t j = 0; j < found.gl_pathc; j++)
				copy_file(found.gl_pathv[j]);
		globfree(&found);
	}
	check(uname(&system), "read the kernel's release");
	config = text_of("/boot/config-%s", system.release);
	copy_file(config);
	save_build_id();
	save_hidden_features();
	if (*hypervisor())
		store_write("machine/hypervisor", hypervisor(), strlen(hypervisor()));
}

int64_t machine_busy_ns(void)
{
	auto_free char *statistics = read_text("/proc/stat");
	long long user, nice, system, irq, softirq;

	if (!statistics || sscanf(statistics, "cpu %lld %lld %lld %*s %*s %lld %lld", &user, &nice,
				  &system, &irq, &softirq) != 5)
		return 0;
	return (user + nice + system + irq + softirq) * (SECOND / sysconf(_SC_CLK_TCK));
}

int64_t machine_stolen_ns(const cpu_set_t *cpus)
{
	auto_free char *statistics = read_text("/proc/stat");
	long long ticks, total = 0;
	unsigned int cpu;

	/* The first line, which has no newline before it, is the sum over all CPUs. */
	for (char *line = statistics; line && (line = strstr(line + 1, "\ncpu"));)
		if (sscanf(line, "\ncpu%u %*s %*s %*s %*s %*s %*s %*s %lld", &cpu, &ticks) == 2 &&
		    CPU_ISSET(cpu, cpus))
			total += ticks;
	return total * (SECOND / sysconf(_SC_CLK_TCK));
}

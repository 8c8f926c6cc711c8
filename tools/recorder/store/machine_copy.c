#include "store/machine_copy.h"

#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/klog.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/files.h"
#include "base/messages.h"
#include "store/store.h"

#define MAX_FILE_BYTES (16 << 20)
#define LOG_READ_ALL 3
#define LOG_SIZE 10
#define L1TF_FILE "/sys/devices/system/cpu/vulnerabilities/l1tf"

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

/* Only the lines that name the CPU's features: the rest of the log is not ours to pass on. */
static void save_logged_features(void)
{
	int size = klogctl(LOG_SIZE, NULL, 0);
	auto_free char *log = size > 0 ? allocated(calloc(size + 1, 1)) : NULL;
	size_t kept = 0;

	if (!log || klogctl(LOG_READ_ALL, log, size) < 0)
		return;
	for (char *line = log, *end; (line = strstr(line, "CPU features: ")); line = end) {
		end = strchrnul(line, '\n');
		end += !!*end;
		memmove(log + kept, line, end - line);
		kept += end - line;
	}
	if (kept)
		store_write("machine/kernel-log", log, kept);
}

void machine_save(void)
{
	auto_free char *page_size = text_of("%d", getpagesize());
	auto_free char *features = arch.hidden_features();
	const char *hypervisor = arch.hypervisor();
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
	if (arch.logs_mitigations)
		save_logged_features();
	store_write("machine/page-size", page_size, strlen(page_size));
	store_write("machine/cpuid-features", features, strlen(features));
	if (*hypervisor)
		store_write("machine/hypervisor", hypervisor, strlen(hypervisor));
}

/* It says nothing of the L1D flush before kvm_intel has chosen one: l1tf_show_state(). */
void machine_save_for_guests(void)
{
	size_t length;
	auto_free char *bytes = read_bytes(L1TF_FILE, &length);

	if (!bytes)
		return;
	store_remove("machine" L1TF_FILE);
	store_write("machine" L1TF_FILE, bytes, length);
}

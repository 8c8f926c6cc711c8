# Builds BUILD/kerntax-record, a static binary with the BPF programs inside it.

ROOT := $(abspath ../..)
BUILD ?= $(ROOT)/build
OBJ := $(BUILD)/recorder
BPFTOOL ?= $(shell PATH=$$PATH:/usr/sbin:/sbin command -v bpftool)
include $(ROOT)/tools/target.mk
$(if $(wildcard arch/$(ARCH).c),,$(error kerntax cannot record on $(ARCH): it needs x86-64 or arm64))

WARNINGS := -Wall -Wextra -Wshadow -Wno-unused-parameter $(if $(WERROR),-Werror)
CFLAGS ?= -O2 -g
INCLUDES := -D_GNU_SOURCE -iquote . -iquote $(ROOT)/bpf -iquote $(ROOT)/tools/tick \
	-iquote $(OBJ) -isystem $(OBJ)/skeletons
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
LIBS := -lbpf -lelf -lz -lzstd -llzma -ljansson -liberty -lpthread -lm

# Some distributions ship no archives. The recorder then runs only where their libraries are.
ARCHIVES := $(patsubst -l%,lib%.a,$(filter-out -lpthread,$(LIBS)))
NO_ARCHIVE = $(filter-out /%,$(foreach name,$(ARCHIVES),$(shell $(CC) -print-file-name=$(name))))

-include arch/$(ARCH)_thunks.mk

BODIES := session/calibration/thunk_bodies.c
SOURCES := $(filter-out arch/% $(BODIES),$(wildcard */*.c */*/*.c)) $(wildcard arch/$(ARCH)*.c)
SKELETONS := $(patsubst %,$(OBJ)/skeletons/%.skel.h,kerntax count survey)
SYSCALL_LISTS := $(addprefix $(OBJ)/,$(shell grep -o 'generated/asm/.*\.h' arch/$(ARCH).c))
THUNKED := $(THUNK_FORMS:%=$(OBJ)/thunked/%.o)
PLAIN := $(SOURCES:%.c=$(OBJ)/plain/%.o) $(THUNKED)
SANITIZED := $(SOURCES:%.c=$(OBJ)/sanitized/%.o) $(THUNKED)

.DELETE_ON_ERROR:
.PHONY: all sanitized
all: $(BUILD)/kerntax-record
sanitized: $(BUILD)/kerntax-record-sanitized

include tables.mk

$(BUILD)/kerntax-record: $(PLAIN)
	$(if $(NO_ARCHIVE),@echo "Without $(NO_ARCHIVE) the recorder is not static and is no use to --host")
	$(CC) $(CFLAGS) $(if $(NO_ARCHIVE),,-static) -o $@.new $^ $(LIBS)
	mv $@.new $@

$(BUILD)/kerntax-record-sanitized: $(SANITIZED)
	$(CC) $(CFLAGS) $(SANITIZERS) -o $@ $^ $(LIBS)

$(OBJ)/plain/%.o: %.c $(SKELETONS) | $(TABLES) $(SYSCALL_LISTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(WARNINGS) $(INCLUDES) -MMD -MP -c -o $@ $<

$(OBJ)/sanitized/%.o: %.c $(SKELETONS) | $(TABLES) $(SYSCALL_LISTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZERS) $(WARNINGS) $(INCLUDES) -MMD -MP -c -o $@ $<

# Always with GCC and these flags: the code that they make is what is measured.
$(THUNKED): $(OBJ)/thunked/%.o: $(BODIES) arch/$(ARCH)_thunks.mk
	@mkdir -p $(@D)
	gcc $(THUNK_FLAGS) $(THUNK_FLAGS_$*) $(WARNINGS) -iquote . -DFORM_$* \
		-include arch/$(ARCH)_thunks.h -MMD -MP -c -o $@ $<

# v3 has the atomic fetch-and-add. bpftool's linker drops the DWARF and keeps the BTF.
$(OBJ)/kerntax.bpf.o $(OBJ)/count.bpf.o $(OBJ)/survey.bpf.o: $(OBJ)/%.bpf.o: \
		$(OBJ)/generated/kinds.h $(wildcard $(ROOT)/bpf/*.[ch] $(ROOT)/bpf/arch/*.h)
	@mkdir -p $(@D)
	$(CLANG) -target bpf -mcpu=v3 -O2 -g $(WARNINGS) -DARCH_FILE='"arch/$(ARCH).bpf.h"' \
		-iquote $(OBJ) -isystem $(SYSROOT)/usr/include/$(ARCH)-linux-gnu \
		-isystem $(SYSROOT)/usr/include \
		-c -o $@.full $(ROOT)/bpf/$*.bpf.c
	$(BPFTOOL) gen object $@ $@.full

$(SKELETONS): $(OBJ)/skeletons/%.skel.h: $(OBJ)/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $*_bpf > $@

# Twice through the preprocessor, since some numbers are given by other macros.
$(SYSCALL_LISTS): $(OBJ)/generated/%:
	@mkdir -p $(@D)
	echo '#include <$*>' | $(CC) -dM -E - | \
		sed -En '/_(arch_specific_syscall|syscalls) /d; s/^#define (__NR_(\w+)) .*/[\1] = "\2",/p' | \
		$(CC) -E -P -imacros $* - > $@

-include $(PLAIN:.o=.d) $(SANITIZED:.o=.d)

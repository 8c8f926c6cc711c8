# Builds BUILD/kerntax-record, a static binary with the BPF programs inside it.

ROOT := $(abspath ../..)
BUILD ?= $(ROOT)/build
OBJ := $(BUILD)/recorder
CLANG ?= clang
BPFTOOL ?= $(shell PATH=$$PATH:/usr/sbin:/sbin command -v bpftool)
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
$(if $(wildcard arch/$(ARCH).c),,$(error kerntax cannot record on $(ARCH): it needs x86-64))

WARNINGS := -Wall -Wextra -Wshadow -Wno-unused-parameter $(if $(WERROR),-Werror)
CFLAGS ?= -O2 -g
INCLUDES := -D_GNU_SOURCE -iquote . -iquote $(ROOT)/bpf -iquote $(ROOT)/tools/tick \
	-iquote $(OBJ) -isystem $(OBJ)/skeletons
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
LIBS := -lbpf -lelf -lz -lzstd -llzma -ljansson -liberty -lpthread -lm

include arch/$(ARCH)_thunks.mk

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
	$(CC) $(CFLAGS) -static -o $@.new $^ $(LIBS)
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
		-iquote $(OBJ) -isystem /usr/include/$(shell $(CC) -print-multiarch) \
		-c -o $@.full $(ROOT)/bpf/$*.bpf.c
	$(BPFTOOL) gen object $@ $@.full

$(SKELETONS): $(OBJ)/skeletons/%.skel.h: $(OBJ)/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $*_bpf > $@

$(SYSCALL_LISTS): $(OBJ)/generated/%:
	@mkdir -p $(@D)
	echo '#include <$*>' | $(CC) -dM -E - | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' > $@

-include $(PLAIN:.o=.d) $(SANITIZED:.o=.d)

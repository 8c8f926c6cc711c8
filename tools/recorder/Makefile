# Builds BUILD/kerntax-record, a static binary with the BPF programs inside it.

ROOT := $(abspath ../..)
BUILD ?= $(ROOT)/build
OBJ := $(BUILD)/recorder
CLANG ?= clang
BPFTOOL ?= $(shell PATH=$$PATH:/usr/sbin:/sbin command -v bpftool)
BOOT_MODES := $(ROOT)/analysis/kerntax/model/boot_modes.tsv

WARNINGS := -Wall -Wextra -Wshadow -Wno-unused-parameter $(if $(WERROR),-Werror)
CFLAGS ?= -O2 -g
INCLUDES := -D_GNU_SOURCE -I. -I$(ROOT)/bpf -I$(ROOT)/tools/tick -isystem $(OBJ) \
	-DBOOT_MODES_FILE='"$(BOOT_MODES)"'
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
LIBS := -lbpf -lelf -lz -lzstd -ljansson -liberty -lpthread

SOURCES := $(wildcard *.c */*.c)
GENERATED := $(OBJ)/kerntax.skel.h $(OBJ)/count.skel.h $(OBJ)/syscalls_64.h $(OBJ)/syscalls_32.h
PLAIN := $(SOURCES:%.c=$(OBJ)/plain/%.o)
SANITIZED := $(SOURCES:%.c=$(OBJ)/sanitized/%.o)

.DELETE_ON_ERROR:
.PHONY: all sanitized
all: $(BUILD)/kerntax-record
sanitized: $(BUILD)/kerntax-record-sanitized

$(BUILD)/kerntax-record: $(PLAIN)
	$(CC) $(CFLAGS) -static -o $@.new $^ $(LIBS)
	mv $@.new $@

$(BUILD)/kerntax-record-sanitized: $(SANITIZED)
	$(CC) $(CFLAGS) $(SANITIZERS) -o $@ $^ $(LIBS)

$(OBJ)/plain/%.o: %.c $(GENERATED) $(BOOT_MODES) usage.txt
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(WARNINGS) $(INCLUDES) -MMD -MP -c -o $@ $<

$(OBJ)/sanitized/%.o: %.c $(GENERATED) $(BOOT_MODES) usage.txt
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZERS) $(WARNINGS) $(INCLUDES) -MMD -MP -c -o $@ $<

# v3 has the atomic fetch-and-add. bpftool's linker drops the DWARF and keeps the BTF.
$(OBJ)/kerntax.bpf.o $(OBJ)/count.bpf.o: $(OBJ)/%.bpf.o: $(wildcard $(ROOT)/bpf/*.[ch])
	@mkdir -p $(@D)
	$(CLANG) -target bpf -mcpu=v3 -O2 -g $(WARNINGS) -D__TARGET_ARCH_x86 \
		-isystem /usr/include/$(shell $(CC) -print-multiarch) \
		-c -o $@.full $(ROOT)/bpf/$*.bpf.c
	$(BPFTOOL) gen object $@ $@.full

$(OBJ)/kerntax.skel.h $(OBJ)/count.skel.h: $(OBJ)/%.skel.h: $(OBJ)/%.bpf.o
	$(BPFTOOL) gen skeleton $< name $*_bpf > $@

$(OBJ)/syscalls_%.h:
	@mkdir -p $(@D)
	echo '#include <asm/unistd_$*.h>' | $(CC) -dM -E - | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' > $@

-include $(PLAIN:.o=.d) $(SANITIZED:.o=.d)

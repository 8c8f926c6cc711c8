# Builds each .c file here as BUILD/programs/NAME, for the tests to trace.

ROOT := $(abspath ../..)
BUILD ?= $(ROOT)/build
OUT := $(BUILD)/programs
# The others are for x86-64 alone, or for no test that runs on arm64.
PROGRAMS_aarch64 := arm32 chains counted_ticks events kernel_work known_calls planted relay short_ticks
NOT_FOR_x86_64 := arm32.c
include $(ROOT)/tools/programs.mk

# Without a C library, so that no 32-bit one has to be installed.
$(OUT)/i386: PROGRAM_FLAGS += -m32 -nostdlib -ffreestanding -fno-stack-protector -fno-pie -no-pie
$(OUT)/arm32: arm32.c
	@mkdir -p $(@D)
	$(CLANG) --target=armv7a-linux-gnueabi -O1 -ffreestanding -fno-pie -c -o $@.o $<
	aarch64-linux-gnu-ld -m armelf_linux_eabi -o $@ $@.o

$(OUT)/library_blocks: PROGRAM_FLAGS += -iquote $(ROOT)/tools/recorder
$(OUT)/library_blocks: $(ROOT)/tools/recorder/session/calibration/library_code.c

all: $(if $(filter thunked,$(PROGRAMS)),$(OUT)/unthunked)
$(OUT)/thunked $(OUT)/unthunked: PROGRAM_FLAGS += -fomit-frame-pointer -fcf-protection=none
$(OUT)/thunked: PROGRAM_FLAGS += -mindirect-branch=thunk -mfunction-return=thunk
$(OUT)/unthunked: thunked.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(PROGRAM_FLAGS) -o $@ $<

# As distributions build programs. The second has its rules in a compressed .debug_frame alone.
all: $(OUT)/chains-debug-frame $(OUT)/chains-static
CHAINS_FLAGS := $(filter-out -static,$(PROGRAM_FLAGS)) -O2 -fomit-frame-pointer \
	$(if $(filter aarch64,$(ARCH)),-mbranch-protection=standard)
$(OUT)/chains: PROGRAM_FLAGS := $(CHAINS_FLAGS)
$(OUT)/chains-debug-frame: PROGRAM_FLAGS := $(CHAINS_FLAGS) -g -gz -fno-asynchronous-unwind-tables
$(OUT)/chains-static: PROGRAM_FLAGS := $(CHAINS_FLAGS) -static
$(OUT)/chains-debug-frame $(OUT)/chains-static: chains.c $(HEADERS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(PROGRAM_FLAGS) -o $@ $<

OBJ := $(BUILD)/recorder
include $(ROOT)/tools/recorder/tables.mk
$(OUT)/landings: PROGRAM_FLAGS += -iquote $(ROOT)/tools/recorder -iquote $(ROOT)/bpf -iquote $(OBJ)
$(OUT)/landings: $(ROOT)/tools/recorder/arch/x86_64_landing.c $(TABLES)

RULES_PARTS := base/messages symbols/elf_reading symbols/unwinding/frame_rules \
	symbols/unwinding/frame_table
$(OUT)/rules: rules.c $(RULES_PARTS:%=$(ROOT)/tools/recorder/%.c) $(TABLES)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(filter-out -static,$(PROGRAM_FLAGS)) -iquote $(ROOT)/tools/recorder \
		-iquote $(ROOT)/bpf -iquote $(OBJ) -o $@ $(filter %.c,$^) -lelf

$(OUT)/shortcuts $(OUT)/hints: PROGRAM_FLAGS += -iquote $(ROOT)/bpf -iquote $(OBJ)
$(OUT)/shortcuts $(OUT)/hints: $(wildcard $(ROOT)/bpf/*.h) $(TABLES)

# libFuzzer harnesses for what the recorder parses. docs/development.md says how to run them.

ROOT := $(abspath ../..)
BUILD ?= $(ROOT)/build
OUT := $(BUILD)/fuzz
OBJ := $(OUT)/objects
RECORDER := $(ROOT)/tools/recorder
include $(ROOT)/tools/target.mk

HARNESSES ?= $(patsubst fuzz_%.c,%,$(wildcard fuzz_*.c))
SECONDS ?= 60
RUNS ?= -1

FLAGS := -O1 -g -D_GNU_SOURCE -Wall -Wextra -Wno-unused-parameter $(if $(WERROR),-Werror) \
	-I$(RECORDER) -I$(ROOT)/bpf -I$(ROOT)/tools/tick -I$(OBJ) \
	-fsanitize=address,undefined -fno-sanitize-recover=all
PARSERS := base/cpus base/files base/messages config/passes config/values workload/markers \
	$(addprefix symbols/,demangling elf_file elf_reading jit_file jit_map mapped_files perf_script \
	processes stack_table symbols)
PARSERS += $(patsubst $(RECORDER)/%.c,%,$(wildcard $(RECORDER)/symbols/naming/*.c)) arch/$(ARCH)_plt
PARSERS += $(addprefix symbols/unwinding/,frame_rules frame_state frame_table stack_copies) \
	arch/$(ARCH)_frames
OBJECTS := $(PARSERS:%=$(OBJ)/%.o) $(OBJ)/surroundings.o
# surroundings.c takes the place of these.
WRAPPED := -Wl,--wrap=fail,--wrap=open_regular,--wrap=open_regular_in
GO_MAGICS := 0xfffffffb 0xfffffffa 0xfffffff1
vpath %.c $(RECORDER)

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all run
all: $(HARNESSES:%=$(OUT)/%) $(OUT)/corpus/elf_file/library
all: $(GO_MAGICS:%=$(OUT)/corpus/elf_file/go-%)
all: $(OUT)/corpus/unwinding/rules-32 $(OUT)/corpus/unwinding/rules-64

# One after the other. What each learns stays in its corpus for the next time.
run: all
	@set -e; for name in $(HARNESSES); do \
		mkdir -p $(OUT)/corpus/$$name; \
		$(OUT)/$$name -max_total_time=$(SECONDS) -runs=$(RUNS) -timeout=20 \
			-artifact_prefix=$(OUT)/$$name- $(OPTIONS) $(OUT)/corpus/$$name \
			$$(test ! -d seeds/$$name || echo seeds/$$name) 2> $(OUT)/$$name.log || \
			{ tail -n 60 $(OUT)/$$name.log; exit 1; }; \
		echo "$$name: $$(tail -n 1 $(OUT)/$$name.log)"; \
	done

include $(RECORDER)/tables.mk

$(OBJ)/%.o: %.c | $(TABLES)
	@mkdir -p $(@D)
	$(CLANG) $(FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(OUT)/%: $(OBJ)/fuzz_%.o $(OBJECTS)
	$(CLANG) $(FLAGS) -fsanitize=fuzzer $(WRAPPED) -o $@ $^ -lelf -ljansson -liberty -llzma -lz

# Small, so that most changes hit a header. Its stripped copy asks for a debug file.
$(OUT)/corpus/elf_file/library:
	@mkdir -p $(@D)
	echo 'int puts(); int _Z4tickv(void) { return puts(""); }' | \
		$(CC) -x c -shared -fPIC -nostdlib -Wl,--build-id,-z,noseparate-code,-z,norelro -o $@ -
	objcopy --strip-all --add-gnu-debuglink=$@ $@ $@-stripped
	xz -0 < $@ > $@.xz
	objcopy --strip-all --remove-section=.note.gnu.build-id --add-gnu-debuglink=$@ \
		--add-section=.gnu_debugdata=$@.xz $@ $@-mini
	rm $@.xz

$(OUT)/corpus/elf_file/go-%: $(ROOT)/tests/programs/names/stripped.c
	@mkdir -p $(@D)
	$(CC) -DGO_MAGIC=$* -s -shared -fPIC -nostdlib -fno-toplevel-reorder \
		-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16 -o $@ $<

$(OUT)/corpus/unwinding/rules-%: rules.s
	@mkdir -p $(@D)
	$(CC) -m$* -shared -nostdlib -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16 -o $@ $<

-include $(wildcard $(OBJ)/*.d $(OBJ)/*/*.d)

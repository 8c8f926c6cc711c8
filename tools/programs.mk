# The rules for a folder of one-file C programs. The Makefile that includes this sets OUT.
# PROGRAMS_ARCH may list the only ones to build for ARCH, or NOT_FOR_ARCH files to leave out.

include $(ROOT)/tools/target.mk

CFLAGS ?= -O2 -g
PROGRAM_FLAGS := -D_GNU_SOURCE -fno-omit-frame-pointer -Wall -Wextra -Wno-unused-parameter \
	$(if $(WERROR),-Werror) -I$(ROOT)/tools/tick -I$(ROOT)/tools/workloads -pthread -static
HEADERS := $(wildcard *.h $(ROOT)/tools/tick/*.h $(ROOT)/tools/workloads/*.h)
PROGRAMS := $(or $(PROGRAMS_$(ARCH)),$(basename $(filter-out $(NOT_FOR_$(ARCH)),$(wildcard *.c))))

.DELETE_ON_ERROR:
.PHONY: all
all: $(PROGRAMS:%=$(OUT)/%)

$(OUT)/%: %.c $(HEADERS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(PROGRAM_FLAGS) -o $@ $<

# The rules for a folder of one-file C programs. The Makefile that includes this sets OUT.

CFLAGS ?= -O2 -g
PROGRAM_FLAGS := -D_GNU_SOURCE -fno-omit-frame-pointer -Wall -Wextra -Wno-unused-parameter \
	$(if $(WERROR),-Werror) -I$(ROOT)/tools/tick -I$(ROOT)/tools/workloads -pthread -static
HEADERS := $(wildcard *.h $(ROOT)/tools/tick/*.h $(ROOT)/tools/workloads/*.h)

.DELETE_ON_ERROR:
.PHONY: all
all: $(patsubst %.c,$(OUT)/%,$(wildcard *.c))

$(OUT)/%: %.c $(HEADERS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(PROGRAM_FLAGS) -o $@ $<

# Builds each .c file here as BUILD/workloads/NAME. Static, so that they also run in a bare guest.

ROOT := $(abspath ../..)
BUILD ?= $(ROOT)/build
OUT := $(BUILD)/workloads
include $(ROOT)/tools/programs.mk

all: $(OUT)/many_cpus.so

$(OUT)/%.so: libraries/%.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -Wall -Wextra $(if $(WERROR),-Werror) -shared -fPIC -nostdlib -o $@ $<

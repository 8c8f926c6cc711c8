# Builds each .c file here as BUILD/programs/NAME, for the tests to trace.

ROOT := $(abspath ../..)
BUILD ?= $(ROOT)/build
OUT := $(BUILD)/programs
include $(ROOT)/tools/programs.mk

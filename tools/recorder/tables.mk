# The headers that are made from kerntax.model. It needs ROOT, and OBJ for the folder to write in.

PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
MODEL := $(shell find $(ROOT)/analysis/kerntax/model -name '*.py')
TABLES := $(addprefix $(OBJ)/generated/,kinds.h mode_grammar.h option_members.h option_parser.h)

# The script leaves alone a header that has not changed, so the stamp says when it last ran.
$(TABLES): $(OBJ)/generated/stamp ;
$(OBJ)/generated/stamp: $(ROOT)/scripts/c_tables.py $(MODEL)
	PYTHONPATH=$(ROOT)/analysis "$(PYTHON)" -B -S $< $(@D)
	touch $@

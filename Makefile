# Every target installs what it needs first. docs/development.md describes them.

BUILD := $(CURDIR)/build
BIN := .venv/bin
# Debian's own Python goes with the python3-venv package, whatever comes first in PATH.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
export PATH := $(PATH):/usr/sbin:/sbin

# Under `sudo make`, the steps that write in the checkout still run as its owner.
ifeq ($(shell id -u):$(shell stat -c %u .),0:$(SUDO_UID))
AS_OWNER := runuser -u $(SUDO_USER) --
endif
AS_ROOT := scripts/as-root.sh scripts/hand-back.sh
INSTALL := scripts/install-packages.sh
SUBMAKE := $(AS_OWNER) $(MAKE) --no-print-directory --silent PYTHON="$(PYTHON)"
PYTEST := $(AS_OWNER) $(BIN)/pytest $(PYTEST_ARGS)
# Without SUDO_*, traced workloads stay root and can enter the tests' temporary folders.
TRACING := $(AS_ROOT) env -u SUDO_UID -u SUDO_GID -u SUDO_USER
TRACING_PYTEST := $(TRACING) HYPOTHESIS_STORAGE_DIRECTORY=/root/.cache/kerntax-hypothesis \
	$(BIN)/pytest -p no:cacheprovider $(PYTEST_ARGS)

BENCH ?= *
BENCHMARKS = $(filter-out tests/bench/_%,$(wildcard tests/bench/$(BENCH).py))

.PHONY: all demo suites test quick lint bench fuzz clean recorder programs kernels matrix python
.PHONY: arm64 arm64-programs
.PHONY: man deb speedscope
.NOTPARALLEL:

# Under sudo, Python writes no bytecode, and compiling it anew would add a second to each command.
all: recorder .venv/installed
	@$(AS_OWNER) $(BIN)/python -m compileall -q analysis

demo: packages-build+demo all
	$(AS_ROOT) $(BIN)/python scripts/demo.py

suites: packages-build+suites all .venv/installed-ml

man: .venv/installed-man
	@$(AS_OWNER) $(BIN)/python -m scripts.manual_pages build/man
	@echo "To read them: man -M build/man kerntax"

deb: packages-build .venv/installed-man
	@$(AS_OWNER) $(BIN)/python -m scripts.debian_package dist

# Only one test traces at a time, since probes slow every process. The rest get the CPU time it leaves.
test: packages-build+demo+suites+live+guest+browser+shells+fuzz suites programs .venv/installed-dev \
		kernels python arm64-programs speedscope
	@status=0; \
	chrt --idle 0 $(PYTEST) -m 'not alone' tests/unit tests/browser tests/guest \
		>$(BUILD)/beside.log 2>&1 & \
	$(TRACING_PYTEST) -m 'not alone' tests/live || status=$$?; \
	wait $$! || status=$$?; \
	cat $(BUILD)/beside.log; \
	$(TRACING_PYTEST) -m alone tests/live || status=$$?; \
	$(PYTEST) -m alone tests/guest || status=$$?; \
	exit $$status

quick: packages-build+live all programs .venv/installed-dev
	@$(PYTEST) --numprocesses 2 --dist loadfile tests/unit -m 'not slow'
	@$(TRACING_PYTEST) tests/live -m quick

lint: packages-build+lint+live .venv/installed-dev
	$(AS_OWNER) $(BIN)/ruff check .
	$(AS_OWNER) $(BIN)/ruff format --check .
	$(AS_OWNER) $(BIN)/lint-imports --no-cache
	$(AS_OWNER) $(BIN)/python scripts/lint_includes.py tools/recorder
	$(AS_OWNER) $(BIN)/mypy --strict
	find bpf tools tests \( -name '*.[ch]' -o -name '*.cc' -o -name '*.cpp' \) \
		-exec clang-format --dry-run -Werror {} +
	@# A folder of its own, because objects that were built with warnings would look up to date.
	+$(SUBMAKE) -C tools/recorder BUILD="$(BUILD)/lint" WERROR=1
	+$(SUBMAKE) -C tools/workloads BUILD="$(BUILD)/lint" WERROR=1
	+$(SUBMAKE) -C tests/programs BUILD="$(BUILD)/lint" WERROR=1

bench: packages-build+demo+live+guest+bench all programs .venv/installed-dev kernels
	$(if $(BENCHMARKS),,$(error No benchmark matches tests/bench/$(BENCH).py))
	@status=0; for benchmark in $(BENCHMARKS); do \
		echo "== $$benchmark"; \
		$(TRACING) PYTHONPATH=. $(BIN)/python $$benchmark || status=1; \
	done; exit $$status

fuzz: packages-build+fuzz
	@+$(SUBMAKE) -C tests/fuzz BUILD="$(BUILD)" run

clean:
	rm -rf build dist .venv .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find analysis scripts tests tools -name __pycache__ -prune -exec rm -rf {} +

recorder: packages-build
	@+$(SUBMAKE) -C tools/recorder BUILD="$(BUILD)"
	@+$(SUBMAKE) -C tools/workloads BUILD="$(BUILD)"

programs: packages-build+live
	@+$(SUBMAKE) -C tools/recorder BUILD="$(BUILD)" sanitized
	@+$(SUBMAKE) -C tests/programs BUILD="$(BUILD)"

# The same as `recorder` and `programs` make, for arm64 guests and hosts, in build/arm64.
FOR_ARM64 := BUILD="$(BUILD)/arm64" CROSS=aarch64
arm64: packages-build+cross
	@$(AS_OWNER) scripts/fetch-sysroot.sh build/arm64/sysroot
	@+$(SUBMAKE) -C tools/recorder $(FOR_ARM64)
	@+$(SUBMAKE) -C tools/workloads $(FOR_ARM64)

arm64-programs: arm64
	@+$(SUBMAKE) -C tests/programs $(FOR_ARM64)

kernels: packages-guest
	@$(AS_OWNER) scripts/fetch-kernels.sh build/kernels

matrix: packages-build+live+guest all programs arm64-programs .venv/installed-dev
	@$(AS_OWNER) scripts/fetch-kernels.sh build/kernels all
	KERNTAX_MATRIX=all $(PYTEST) tests/guest/test_matrix.py

python:
	@$(AS_OWNER) scripts/fetch-python.sh build/python

# Node's own packages hold npm, and conflict with Debian's.
speedscope:
	@command -v npm >/dev/null || $(INSTALL) npm
	@$(AS_OWNER) scripts/fetch-speedscope.sh build/speedscope

# packages-a+b installs the groups a and b in one call of apt.
packages-%:
	@$(INSTALL) $(subst +, ,$*)

.venv/installed: pyproject.toml | packages-build
	@echo "Installing kerntax and its Python dependencies in .venv"
	@test -x $(BIN)/pip || $(AS_OWNER) $(PYTHON) -m venv .venv
	@$(AS_OWNER) $(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@$(AS_OWNER) touch $@

.venv/installed-dev .venv/installed-man .venv/installed-ml: .venv/installed-%: .venv/installed
	@echo "Installing the Python packages of the extra '$*' in .venv"
	@$(AS_OWNER) $(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@$(AS_OWNER) touch $@

# Sets ARCH, and the compiler. CROSS=aarch64 builds for arm64 on another machine, with the libraries
# that scripts/fetch-sysroot.sh has put in SYSROOT. Debian's cross gcc would conflict with multilib.

CLANG ?= clang
ifdef CROSS
SYSROOT ?= $(BUILD)/sysroot
override CC := $(CLANG) --target=$(CROSS)-linux-gnu --sysroot=$(SYSROOT) \
	--gcc-toolchain=$(SYSROOT)/usr -Qunused-arguments
ARCH := $(CROSS)
else
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
endif

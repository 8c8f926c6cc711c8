# The builds of the thunks' calibration, and the flags of each. x86_64_thunks.h has their thunks.

THUNK_FORMS := plain counting retpoline lfence safe_ret untrained call_depth its
# As in the kernel. Without jump tables, all builds have the same branches.
THUNK_FLAGS := -O2 -fcf-protection=none -fno-jump-tables -fno-stack-protector -mno-sse \
	-mindirect-branch-register
ON_BRANCHES := -mindirect-branch=thunk-extern
ON_RETURNS := -mfunction-return=thunk-extern

THUNK_FLAGS_counting := $(ON_BRANCHES) $(ON_RETURNS)
THUNK_FLAGS_retpoline := $(ON_BRANCHES)
THUNK_FLAGS_lfence := $(ON_BRANCHES)
THUNK_FLAGS_safe_ret := $(ON_RETURNS)
THUNK_FLAGS_untrained := $(ON_RETURNS)
THUNK_FLAGS_call_depth := $(ON_RETURNS) -finstrument-functions
THUNK_FLAGS_its := $(ON_BRANCHES) $(ON_RETURNS)

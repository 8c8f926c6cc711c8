"""Whether an unwinder got to the bottom of a stack."""

import re

from kerntax.stacks.profile import Stack

_THREAD_START = re.compile(
    r"(?:_start|main|_*(?:GI_+)?clone3?|__libc_start_(?:call_)?main\w*|libc_start_main_stage2"
    r"|start_thread|thread_start|__start_context|_dl_start(?:_user)?|_dl_init"
    r"|runtime\.(?:goexit|main|mstart|rt0_go|mcall|morestack))(?:[.@].*)?"
)
_KERNEL_THREAD_START = re.compile(
    r"ret_from_fork\w*|kthread|\w+_startup_64\w*|start_secondary|start_kernel|cpu_startup_entry"
)
_UNNAMED_LIBC = re.compile(r"\[(?:libc[.-]|libpthread[.-]|ld-musl)")
# Frame-pointer unwinding often takes a step or two past the first function, into rubbish.
_ROOT_FRAMES = 4


def is_whole(stack: Stack) -> bool:
    """Whether the stack reaches a function in which threads start."""
    user = [frame for frame in stack if frame.kind == "user"]
    if not user:
        return any(
            frame.kind == "kernel" and _KERNEL_THREAD_START.fullmatch(frame.name)
            for frame in stack[:_ROOT_FRAMES]
        )
    if any(_THREAD_START.fullmatch(frame.name) for frame in user[:_ROOT_FRAMES]):
        return True
    # A stripped libc does not name its start-up code, but it is what calls into the program.
    return bool(_UNNAMED_LIBC.match(user[0].name)) and any(
        frame.module not in ("", user[0].module) for frame in user[1:_ROOT_FRAMES]
    )

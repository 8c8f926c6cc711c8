"""Make signals work the same, however kerntax was started."""

import signal


def reset_signals() -> None:
    """Undo what a parent ignored or blocked, for this process and those that it starts.

    A script's `kerntax ... &` starts with SIGINT ignored, and Python then sets no handler for it.
    With SIGCHLD ignored, a child that failed seems to have succeeded. SIGHUP stays, for nohup.
    """
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in signal.SIGTERM, signal.SIGCHLD:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])

"""End the process promptly on Ctrl-C, whatever it is doing, and leave no partial file.

Python raises KeyboardInterrupt only between the main thread's bytecodes, may swallow it inside a compiler
callback, and waits for worker threads at exit. So a watcher hears the signal through the wake-up socket,
gives the command a moment to unwind, and then ends the process itself.
"""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from eigencut._core.atomic import discard_unfinished

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_GRACE_SECONDS = 0.75
_SHOW_CURSOR = "\x1b[?25h"


@contextmanager
def stop_promptly() -> Iterator[None]:
    received: list[int] = []
    leaving = threading.Lock()

    def leave(number: int) -> None:
        with leaving:
            discard_unfinished()
            with suppress(OSError):
                os.write(2, ((f"{_SHOW_CURSOR}\n" if os.isatty(2) else "") + "Stopped.\n").encode())
            os._exit(128 + number)

    def unwind(number: int, frame: object) -> None:
        if not received:  # A second Ctrl-C must not interrupt the cleaning up.
            received.append(number)
            sys.unraisablehook = lambda swallowed: None
            raise KeyboardInterrupt

    def watch() -> None:
        while (number := reader.recv(1)[0]) not in _SIGNALS:
            pass
        time.sleep(_GRACE_SECONDS)
        leave(number)

    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())
    threading.Thread(target=watch, daemon=True).start()
    for number in _SIGNALS:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        if received:
            leave(received[0])


@contextmanager
def deaf_children() -> Iterator[None]:
    """Keep Ctrl-C from processes started in the block, which would each print a traceback.

    They inherit the blocked signal, and end with their parent. The watcher's thread still hears it.
    """
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    # The tracker unblocks signals as it starts, so it goes first. It also warns of an abrupt end.
    sys.warnoptions.append("ignore:resource_tracker")
    resource_tracker.ensure_running()
    sys.warnoptions.pop()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)

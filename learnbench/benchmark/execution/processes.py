"""Call a function in a subprocess, and receive its progress messages and its result.

One process per call isolates a job's memory use, crashes and global state. The fork server
imports torch once, so a forked process starts in milliseconds.
"""

import math
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from multiprocessing import connection
from multiprocessing.connection import Connection
from time import monotonic
from types import ModuleType
from typing import Any

import psutil

from learnbench.benchmark.errors import LearnbenchError


class WorkerDiedError(LearnbenchError):
    """The subprocess exited without sending a result."""


class WorkerTimeoutError(WorkerDiedError):
    """The subprocess was killed, because it exceeded its timeout."""


class SubprocessCall[T]:
    """An asynchronous call of `function(report, *args)`, where `report(text)` sets `status`.

    With `use_forkserver=False`, the call spawns a new interpreter. For a single call, spawning is
    faster than starting the fork server. After `timeout` seconds, `poll` kills the process and its
    descendants.
    """

    def __init__(
        self,
        function: Callable[..., T],
        *args: Any,
        use_forkserver: bool = True,
        timeout: float | None = None,
    ) -> None:
        self._timeout = math.inf if timeout is None else timeout
        self.status = ""
        self.is_done = False
        self._final_message: tuple[str, Any] | None = None
        context: Any = multiprocessing.get_context("forkserver" if use_forkserver else "spawn")
        context.set_forkserver_preload(["torch", "torch._dynamo"])
        self.connection, child_connection = context.Pipe()
        self._process = context.Process(
            target=_run_child_process, args=(child_connection, function, args, dict(os.environ))
        )
        # An empty __main__ stops multiprocessing from rerunning the user's script in the child.
        main_module, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            os.environ.setdefault("PYTHONHASHSEED", "0")  # makes set iteration order reproducible
            self._process.start()
        finally:
            sys.modules["__main__"] = main_module
            child_connection.close()
        self._start_time = monotonic()

    def poll(self) -> None:
        """Receive one pending message, or finish the call if the process exited or timed out."""
        # The descendants of a dead process keep the pipe open, so EOF alone is insufficient.
        is_alive = self._process.is_alive()
        if self.connection.poll():
            self._receive_message()
        elif not is_alive:
            self.terminate()
        if not self.is_done and monotonic() - self._start_time > self._timeout:
            message = (
                f"The job exceeded the timeout of {self._timeout:g} seconds and was killed. "
                "Increase --timeout, or check the model for an infinite loop."
            )
            self._final_message = "error", WorkerTimeoutError(message)
            self.terminate()

    def _receive_message(self) -> None:
        try:
            message_type, payload = self.connection.recv()
        except (EOFError, OSError):
            self._process.join()
        else:
            if message_type == "status":
                self.status = payload
                return
            self._final_message = message_type, payload
            # Allow the child to release its semaphores, without waiting for leftover threads.
            self._process.join(timeout=0.5)
        self.terminate()

    def terminate(self) -> None:
        if self._process.is_alive():  # otherwise, another process may have reused the PID
            _kill_descendants(self._process.pid)
        self._process.kill()
        self._process.join()
        self.connection.close()
        self.is_done = True

    def wait_for_result(self) -> T:
        """Return the function's result, or raise its `LearnbenchError` or `WorkerDiedError`."""
        while not self.is_done:
            poll_calls([self], timeout=min(1, self._timeout))
        if self._final_message is None:
            raise WorkerDiedError(_describe_exit_code(self._process.exitcode or 0))
        message_type, payload = self._final_message
        if message_type == "error":
            raise payload
        return payload


def poll_calls(calls: Collection[SubprocessCall[Any]], timeout: float) -> None:
    """Wait up to `timeout` seconds for a message from any of `calls`, then poll every call."""
    connection.wait([call.connection for call in calls], timeout)
    for call in calls:
        call.poll()


def _kill_descendants(pid: int) -> None:
    with suppress(psutil.Error):
        for descendant in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                descendant.kill()


def _describe_exit_code(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return (
            "The worker was killed (SIGKILL), which usually means out of memory. "
            "Use fewer --workers, or a smaller model or batch."
        )
    reason = signal.strsignal(-exit_code) if exit_code < 0 else f"exit status {exit_code}"
    return f"The worker exited without a result ({reason})."


def _run_child_process(
    child_connection: Connection,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    environment: dict[str, str],
) -> None:
    os.environ.clear()  # the fork server's environment may be out of date
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles it and kills the children
    threading.Thread(target=_exit_with_parent, args=(child_connection,), daemon=True).start()
    os.dup2(2, 1)  # standard output is reserved for the parent's results
    sys.stdout = sys.stderr
    # The bytecode cache does not detect an edit that preserves a file's size and mtime second.
    sys.dont_write_bytecode = True
    try:
        result = function(lambda text: child_connection.send(("status", text)), *args)
        child_connection.send(("result", result))
    except LearnbenchError as error:
        child_connection.send(("error", error))


def _exit_with_parent(child_connection: Connection) -> None:
    connection.wait([child_connection])  # the parent never writes, so this returns only at EOF
    _kill_descendants(os.getpid())
    os._exit(1)

"""Call a fitted model without letting the call change the model."""

import copy
import ctypes
import os
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

from threadpoolctl import threadpool_limits

from learnbench.benchmark.kt.log import Floats, Log

Predict = Callable[[Log], Floats]
# Returns the predictions for each log, from consecutive calls of one isolated model.
IsolatedPredict = Callable[[list[Log]], list[Floats]]

DEADLOCK_TIMEOUT_SECONDS = 3.0  # without CPU time in the child
_PR_SET_PDEATHSIG = 1  # from linux/prctl.h


class ForkError(Exception):
    """The model returned no predictions in a forked process."""


def predict_in_fork(predict: Predict, logs: list[Log]) -> list[Floats]:
    """Predict in a child process, which discards every change to the process's memory.

    Raises:
        ForkError: forking is unsafe, or the child raised, crashed or deadlocked. A child has no
            CUDA context and none of the parent's threads.
    """
    import torch  # here, so that commands that only read records or data do not load it

    if sys.platform != "linux" or torch.cuda.is_initialized():
        raise ForkError
    receiver, sender = Pipe(duplex=False)
    with receiver, sender, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
        try:
            pid = os.fork()
        except OSError as error:
            raise ForkError from error
        if pid == 0:
            _run_child_process(predict, logs, sender)
        try:
            sender.close()
            return _receive_predictions(receiver, pid)
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def predict_on_copy(predict: Predict, logs: list[Log]) -> list[Floats]:
    """Predict in this process, with a deep copy of the model if the model can be copied."""
    with suppress(Exception):  # the exception type depends on the attribute that is not copyable
        predict = copy.deepcopy(predict)
    return list(map(predict, logs))


def _run_child_process(predict: Predict, logs: list[Log], sender: Connection) -> NoReturn:
    import torch

    try:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        # OpenMP would wait for the threads of the parent's pool.
        torch.set_num_threads(1)
        threadpool_limits(1)
        sender.send(list(map(predict, logs)))
    finally:
        os._exit(0)


def _receive_predictions(receiver: Connection, pid: int) -> list[Floats]:
    """Wait for the child's result for as long as the child consumes CPU time."""
    previous_cpu_ticks = None
    try:
        while not receiver.poll(DEADLOCK_TIMEOUT_SECONDS):
            cpu_ticks = _read_cpu_ticks(pid)
            if cpu_ticks == previous_cpu_ticks:
                raise ForkError
            previous_cpu_ticks = cpu_ticks
        return receiver.recv()
    except (EOFError, OSError) as error:
        raise ForkError from error


def _read_cpu_ticks(pid: int) -> int:
    """Return utime + stime, fields 14 and 15 of proc_pid_stat(5)."""
    fields_after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return sum(map(int, fields_after_name[11:13]))

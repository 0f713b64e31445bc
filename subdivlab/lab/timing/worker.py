"""Calling a function in another process, where a crash or an endless loop cannot take the notebook with it.

    the notebook --- the function, as a pickle, on stdin ---> a new Python, in `serve`
                 <-- reports and then the result, on stdout ---
                 <-- all that is printed, on stderr ----------

`multiprocessing` will not do: OpenCL does not survive a fork, and spawning runs the user's script again.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeAlias, TypeVar

import pyopencl as cl

from subdivlab.errors import DeviceError

_PRINTED_BYTES = 2000  # that are kept

Report: TypeAlias = Callable[[Any], None]
_Result = TypeVar("_Result")


class StoppedError(DeviceError):
    """The user has stopped a worker."""


class CrashError(DeviceError):
    """A worker's process has ended without a result."""


class TooSlowError(DeviceError):
    """A worker has been silent for too long."""


class Worker:
    """Makes one call, which any thread may `stop`. Afterwards, `printed` has the start of what it printed."""

    def __init__(self) -> None:
        self.printed = ""
        self._process: subprocess.Popen[bytes] | None = None
        self._ending: DeviceError | None = None  # why the process was killed

    def call(self, function: Callable[..., _Result], on_report: Report, patience: float | None = None) -> _Result:
        """The result of `function(progress=report)`, which must pickle. What it reports goes to `on_report` here.

        From its first report on, it is ended if it is silent for `patience` seconds.
        """
        with subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # so that interrupting some other cell does not reach it
        ) as process:
            self._process = process
            listener = threading.Thread(target=self._keep_printed, args=[process.stderr], daemon=True)
            listener.start()
            try:
                return self._converse(process, function, on_report, patience)
            finally:
                process.kill()
                listener.join()

    def stop(self) -> None:
        """End the call at once, with a `StoppedError`."""
        self._end(StoppedError("Stopped."))

    def _end(self, reason: DeviceError) -> None:
        self._ending = reason
        if self._process:
            self._process.kill()

    def _converse(
        self, process: subprocess.Popen[bytes], function: Any, on_report: Report, patience: float | None
    ) -> Any:
        assert process.stdin is not None
        assert process.stdout is not None
        if self._ending:  # before there was a process to kill
            raise self._ending
        try:
            pickle.dump(function, process.stdin)
            process.stdin.flush()
        except BrokenPipeError:  # the process has ended, as reading will find
            with suppress(BrokenPipeError):
                process.stdin.close()  # which drops what is left to write

        kind, value = self._next_message(process, patience=None)
        while kind == "report":
            on_report(value)
            kind, value = self._next_message(process, patience)
        if kind == "error":
            raise value
        return value

    def _next_message(self, process: subprocess.Popen[bytes], patience: float | None) -> tuple[str, Any]:
        assert process.stdout is not None
        alarm = None
        if patience is not None:
            alarm = threading.Timer(patience, self._end, [TooSlowError(f"It did not finish in {patience:g} s.")])
            alarm.start()
        try:
            return pickle.load(process.stdout)
        except (EOFError, pickle.UnpicklingError):
            process.kill()
            raise self._ending or CrashError(f"The run crashed: {_cause(process.wait())}.") from None
        finally:
            if alarm:
                alarm.cancel()

    def _keep_printed(self, stream: IO[bytes]) -> None:
        self.printed = stream.read(_PRINTED_BYTES).decode(errors="replace")
        while stream.read(_PRINTED_BYTES):  # or the process would wait for room in the pipe
            pass


def _cause(status: int) -> str:
    """What ended a process, such as "Segmentation fault"."""
    return (signal.strsignal(-status) if status < 0 else None) or f"exit status {status}"


# ---- In the other process


def serve() -> None:
    """Call the function that comes on stdin, and reply."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a kernel's printf must not get among the replies

    def send(kind: str, value: Any) -> None:
        pickle.dump((kind, value), replies)
        replies.flush()

    function = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        send("result", function(progress=lambda value: send("report", value)))
    except cl.Error as error:  # which does not pickle
        send("error", CrashError(f"The device failed: {error}."))
    except Exception as error:
        send("error", error)


def _end_with_parent() -> None:
    """Leave no endless kernel running after the notebook is restarted, which closes this end's input."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)

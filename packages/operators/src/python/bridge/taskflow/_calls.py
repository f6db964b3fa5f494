"""Makes the calls that Node asks for, and undoes what each did to the process."""

import os
import signal
import sys
from types import CoroutineType

from . import _channel
from ._modules import find_function
from ._values import CannotCross, to_wire

_OWN_FOLDER = os.path.dirname(__file__)


class Stopped(BaseException):
    """Raised on Node's SIGTERM, so that `finally` blocks run after a timeout or a cancel."""


def serve(end_mark):
    """`end_mark` follows the output of each call, so that Node knows when it has it all."""
    _channel.connect()
    output = os.dup(1)
    streams = (sys.stdout, sys.stderr)
    for stream in streams:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True, write_through=False)
    signal.signal(signal.SIGTERM, _stop)
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    surroundings = _Surroundings()

    for line in iter(_channel.receive, ""):
        call = _channel.Call()
        with call:
            reply = _make(line, surroundings)
        for stream in streams:
            stream.flush()
        if os.getpid() != call.pid:
            os._exit(1 if reply["type"] == "raised" else 0)
        surroundings.restore()
        os.write(output, end_mark)
        _channel.send(call.signal or reply)
    # A thread that the user's code left must not keep the process.
    os._exit(0)


def _stop(*_):
    # A service manager may send SIGTERM to every process, and the call must then finish. Node closes the channel too.
    if _channel.closes_soon():
        raise Stopped("The call was stopped here.")


def _make(line, surroundings):
    try:
        request = _channel.parse(line)
        function = find_function(request["file"], request["call"], on_loaded=surroundings.keep)
        result = function(*request["args"], **request["kwargs"])
        if isinstance(result, CoroutineType):
            import asyncio

            result = asyncio.run(result)
        return {"type": "returned", "value": to_wire(result, "result")}
    except BaseException as error:
        reply = _describe(error)
        if isinstance(error, Stopped):
            os.write(2, reply["traceback"].encode(errors="backslashreplace"))
        return reply


def _describe(error):
    import traceback

    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith((_OWN_FOLDER, "<frozen importlib"))]
    try:
        message = str(error).strip()
    except Exception:
        message = ""
    if isinstance(error, SystemExit):
        message = f"sys.exit({error.code!r}) was called. Return to succeed, or raise to fail."
    if isinstance(error, ModuleNotFoundError):
        message += f". Install it for {sys.executable}, or choose another interpreter."
    has_place = report.stack or isinstance(error, SyntaxError)
    return {
        "type": "raised",
        "name": "TypeError" if isinstance(error, CannotCross) else type(error).__name__,
        "message": message,
        "traceback": "".join(report.format()) if has_place else "",
    }


class _Surroundings:
    """The environment, the working folder and the streams, as they were once the last module had loaded."""

    def __init__(self):
        self.folder = os.getcwd()
        self.keep()

    def keep(self):
        self.environment = dict(os.environb)
        self.streams = (sys.stdout, sys.stderr)

    def restore(self):
        os.chdir(self.folder)
        sys.stdout, sys.stderr = self.streams
        # Reading each variable through `os.environb` would take longer than a small call does.
        if getattr(os.environb, "_data", None) != self.environment:
            os.environb.clear()
            os.environb.update(self.environment)

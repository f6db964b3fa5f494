"""Lines of JSON to and from Node, on descriptor 3."""

import _thread
import json
import os

from ._values import from_wire, to_wire

_DESCRIPTOR = 3
_lock = _thread.allocate_lock()
_reader = _writer = None
_decoder = json.JSONDecoder(object_hook=from_wire)
_encoder = json.JSONEncoder(separators=(",", ":"), check_circular=False)


class TaskflowError(Exception):
    """The task refused a request, as for a Variable that is not set."""


class TaskEnded(BaseException):
    """Unwinds the function after `skip`, `fail` or `not_yet`."""


class Call:
    """One call of a function. `signal` is how it has asked to end the task, which holds even if it catches that."""

    running = None

    def __init__(self):
        self.pid = os.getpid()
        self.signal = None

    def __enter__(self):
        Call.running = self

    def __exit__(self, *_):
        # A thread's request must have its answer before the next message.
        with _lock:
            Call.running = None


def connect():
    global _reader, _writer
    os.set_inheritable(_DESCRIPTOR, False)
    os.set_blocking(_DESCRIPTOR, True)
    _reader = open(_DESCRIPTOR, "rb", closefd=False)
    _writer = open(_DESCRIPTOR, "wb", closefd=False)


def receive():
    """The next message, still as text. It is empty once Node has gone."""
    return _reader.readline().decode()


def closes_soon():
    """Whether Node has closed its end, or does within a moment."""
    import select
    import socket

    if not select.select([_DESCRIPTOR], [], [], 0.5)[0]:
        return False
    with socket.socket(fileno=os.dup(_DESCRIPTOR)) as peer:
        ended = peer.recv(1, socket.MSG_PEEK) == b""
    # Python makes a socket non-blocking if the user's code has set a default timeout.
    os.set_blocking(_DESCRIPTOR, True)
    return ended


def parse(line):
    return _decoder.decode(line)


def send(message):
    _writer.write(_encoder.encode(message).encode() + b"\n")
    _writer.flush()


def _running_call():
    if Call.running is None or Call.running.pid != os.getpid():
        raise TaskflowError("This works only while Taskflow's python operator calls a function, and in that process.")
    return Call.running


def ask(service, *args):
    _running_call()
    with _lock:
        _running_call()
        send({"type": "ask", "service": service, "args": to_wire(args, "arguments")})
        answer = parse(receive())
    if "error" in answer:
        raise TaskflowError(answer["error"])
    return answer.get("value")


def end_task(signal, argument):
    call = _running_call()
    call.signal = call.signal or {"type": "signal", "signal": signal, "argument": to_wire(argument, signal)}
    raise TaskEnded(signal)

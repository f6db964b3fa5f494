"""What a function that Taskflow's `python` operator calls can ask of its task."""

from types import SimpleNamespace

from ._channel import TaskflowError, ask, end_task

__all__ = ["TaskflowError", "connection", "context", "fail", "not_yet", "skip", "variable"]

_REQUIRED = object()


class _Variables:
    def get(self, key, default=_REQUIRED):
        """A string, or the parsed value if it was stored as JSON. A secret one is masked from here on."""
        return ask("variable", key) if default is _REQUIRED else ask("variableOr", key, default)

    def set(self, key, value):
        ask("setVariable", key, value)


class _State:
    def get(self, key, default=None):
        return ask("getState", key, default)

    def set(self, key, value):
        ask("setState", key, value)

    def delete(self, key):
        ask("deleteState", key)


class _XCom:
    def push(self, key, value):
        ask("push", key, value)

    def pull(self, task=None, key=None, map_index=None):
        source = {"task": task, "key": key, "mapIndex": map_index}
        return ask("pull", {name: value for name, value in source.items() if value is not None})


variable = _Variables()


def context():
    """The running task's ids, params and dates, with its `state` and `xcom`."""
    fields = ask("context")
    fields["data_interval"] = SimpleNamespace(**fields["data_interval"])
    return SimpleNamespace(**fields, state=_State(), xcom=_XCom())


def connection(id):
    """A connection's `url` and its parts. Its secrets are masked from here on."""
    return SimpleNamespace(**{"port": None, "login": None, "password": None, **ask("connection", id)})


def skip(reason="The task skipped itself."):
    """Ends the task as skipped."""
    end_task("skip", str(reason))


def fail(reason="The task failed itself."):
    """Ends the task as failed, whatever retries it has left."""
    end_task("fail", str(reason))


def not_yet(every="1m", timeout=None):
    """Makes the task a sensor, whose method runs again after `every`."""
    end_task("notYet", {"every": every} if timeout is None else {"every": every, "timeout": timeout})

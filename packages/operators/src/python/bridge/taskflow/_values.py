"""Values as JSON. One that JSON lacks is {"$": type, "v": data}. values.ts is the other side."""

import sys

_LARGEST_SAFE_INTEGER = 2**53 - 1
_INFINITY = float("inf")


class CannotCross(Exception):
    def __init__(self, problem):
        self.problem = problem
        self.path = ""

    def __str__(self):
        return f"{self.path} {self.problem}"


def from_wire(fields):
    """For `json`'s object_hook, which has already converted what `fields` holds."""
    tag = fields.get("$")
    if tag is None:
        return fields
    data = fields["v"]
    if tag == "text":
        return data
    if tag == "integer":
        return int(data, 16)
    if tag == "float":
        return float(data)
    if tag == "bytes":
        import binascii

        return binascii.a2b_base64(data)
    if tag == "date":
        from datetime import datetime, timedelta, timezone

        return datetime(1970, 1, 1, tzinfo=timezone.utc) + timedelta(milliseconds=data[0], microseconds=data[1])
    found = {_hashable(item) for item in data} if tag == "set" else {_hashable(key): item for key, item in data}
    if len(found) < len(data):
        raise TypeError("A Set or a Map has keys that differ in JavaScript and are equal in Python, such as 1 and true.")
    return found


def _hashable(value):
    if isinstance(value, dict):
        raise TypeError("Python cannot have an object in a set or as a key. Pass an array in place of the Set or Map.")
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return frozenset(value) if isinstance(value, set) else value


def to_wire(value, name):
    """`name` is what an error calls the value."""
    try:
        return _convert(value)
    except CannotCross as error:
        error.path = name + error.path
        raise
    except RecursionError:
        raise CannotCross(f"{name} contains itself or is too deeply nested, so it cannot leave Python.") from None


def _tagged(tag, data):
    return {"$": tag, "v": data}


def _convert(value):
    kind = type(value)
    if kind is str or kind is bool or value is None:
        return value
    if kind is int:
        return value if abs(value) <= _LARGEST_SAFE_INTEGER else _tagged("integer", format(value, "x"))
    if kind is float:
        return value if -_INFINITY < value < _INFINITY else _tagged("float", repr(value).replace("inf", "Infinity"))
    if kind is dict:
        return _mapping(value)
    if kind is list or kind is tuple:
        return _items(value)
    return _other(value)


def _items(items):
    converted = []
    try:
        for item in items:
            converted.append(_convert(item))
    except CannotCross as error:
        error.path = f"[{len(converted)}]{error.path}"
        raise
    return converted


def _mapping(mapping):
    converted = {}
    has_text_keys = True
    try:
        for key, item in mapping.items():
            has_text_keys = has_text_keys and type(key) is str
            converted[key] = _convert(item)
    except CannotCross as error:
        error.path = f"[{key!r}]{error.path}"
        raise
    if has_text_keys and "$" not in converted:
        return converted
    entries = [[_convert(key), item] for key, item in converted.items()]
    return _tagged("object" if all(isinstance(key, str) for key, _ in entries) else "map", entries)


def _is(value, module, name):
    """`isinstance` with no import: a value cannot be of a class whose module was never loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _other(value):
    if _is(value, "datetime", "date"):
        return _date(value)
    if _is(value, "enum", "Enum"):
        return _convert(value.value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        import binascii

        return _tagged("bytes", binascii.b2a_base64(bytes(value), newline=False).decode())
    if isinstance(value, (set, frozenset)):
        return _tagged("set", _items(value))
    if hasattr(type(value), "__dataclass_fields__"):
        from dataclasses import fields

        return _mapping({field.name: getattr(value, field.name) for field in fields(value)})
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return _mapping(value._asdict())
    if _is(value, "pydantic.main", "BaseModel"):
        return _convert(value.model_dump() if hasattr(value, "model_dump") else value.dict())
    if _is(value, "numpy", "ndarray") or _is(value, "numpy", "generic"):
        # With nanoseconds, `tolist` would give integers in place of times.
        unit = {"M": "datetime64[us]", "m": "timedelta64[us]"}.get(value.dtype.kind)
        return _convert((value.astype(unit) if unit else value).tolist())
    if value is getattr(sys.modules.get("pandas"), "NA", None):
        return None
    if _is(value, "datetime", "timedelta"):
        return value / type(value)(milliseconds=1)
    as_text = [("decimal", "Decimal"), ("uuid", "UUID"), ("pathlib", "PurePath"), ("datetime", "time")]
    if any(_is(value, module, name) for module, name in as_text):
        return str(value)
    for plain in (str, int, float, list, tuple):
        if isinstance(value, plain):
            return _convert(plain(value))
    if _is(value, "collections.abc", "Mapping") or isinstance(value, dict):
        return _mapping(value)
    fix = 'its to_dict("records")' if type(value).__name__ == "DataFrame" else "lists, dicts or dataclasses"
    raise CannotCross(f"is of type {type(value).__name__}, which cannot leave Python. Use {fix}.")


def _date(value):
    from datetime import datetime, timedelta, timezone

    if value != value:  # The NaT of pandas.
        return None
    if not isinstance(value, datetime):
        value = datetime(value.year, value.month, value.day)
    if value.utcoffset() is None:
        value = value.replace(tzinfo=timezone.utc)
    elapsed = datetime.__sub__(value, datetime(1970, 1, 1, tzinfo=timezone.utc))
    return _tagged("date", list(divmod(elapsed // timedelta(microseconds=1), 1000)))

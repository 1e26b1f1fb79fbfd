"""A worker's socket to the controller, and values as they cross it. `src/wire.rs` is the other half.

A message is one line of JSON. What JSON cannot say is an object with its kind under "$" and its content under "v".
"""

from __future__ import annotations

import base64
import datetime
import json
import math
import socket
import threading
from collections.abc import Iterable, Mapping
from typing import Any

import hostwright_series as series
from ansible.errors import AnsibleConnectionFailure, AnsibleError

# A byte that is not UTF-8 is a private character for the controller, and a surrogate for Python.
TO_SURROGATES = {0x10FE00 + byte: 0xDC00 + byte for byte in range(0x80, 0x100)}
FROM_SURROGATES = {surrogate: private for private, surrogate in TO_SURROGATES.items()}

OMIT = object()


class Encoded:
    """A value that is ready to be sent."""

    def __init__(self, value: Any) -> None:
        self.content = encode(value, keeps_tuples=True)


def tagged(kind: str, content: Any) -> dict[str, Any]:
    return {"$": kind, "v": content}


def encode(value: Any, keeps_tuples: bool = False) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Encoded):
        return value.content
    if series.is_omit(value):
        return tagged("omit", None)
    if isinstance(value, str):
        text = str.translate(value, FROM_SURROGATES)
        return tagged("authored", text) if "{" in text and series.is_authored(value) else text
    if series.is_encrypted(value):
        return encode("".join(str(value)))
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else tagged("float", repr(float(value)))
    if isinstance(value, (bytes, bytearray)):
        return tagged("bytes", base64.b64encode(value).decode())
    if isinstance(value, Mapping):
        pairs = [(encode(key), encode(member, keeps_tuples)) for key, member in value.items()]
        is_plain = all(isinstance(key, str) and key != "$" for key, _ in pairs)
        return dict(pairs) if is_plain else tagged("pairs", pairs)
    if isinstance(value, datetime.date):
        return encode_moment(value)
    if isinstance(value, datetime.timedelta):
        return tagged("timedelta", value // datetime.timedelta(microseconds=1))
    if isinstance(value, Iterable):
        items = [encode(item, keeps_tuples) for item in value]
        return tagged("tuple", items) if keeps_tuples and isinstance(value, tuple) else items
    if any("__str__" in vars(kind) for kind in type(value).__mro__[:-1]):
        return encode(str(value))
    raise TypeError(f"a value of type {type(value).__name__} cannot be a variable")


def encode_moment(value: datetime.date) -> dict[str, Any]:
    if not isinstance(value, datetime.datetime):
        return tagged("date", value.isoformat())
    offset = value.utcoffset()
    seconds = None if offset is None else int(offset.total_seconds())
    return tagged("datetime", [value.replace(tzinfo=None).isoformat(), seconds])


def decode(value: Any) -> Any:
    if isinstance(value, str):
        return series.inert(value.translate(TO_SURROGATES))
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$" not in value:
        return {decode(key): decode(member) for key, member in value.items()}
    return DECODERS[value["$"]](value["v"])


def decode_moment(content: list[Any]) -> datetime.datetime:
    text, seconds = content
    zone = None if seconds is None else datetime.timezone(datetime.timedelta(seconds=seconds))
    return datetime.datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f").replace(tzinfo=zone)


DECODERS: dict[str, Any] = {
    "authored": lambda text: series.authored(text.translate(TO_SURROGATES)),
    "bytes": base64.b64decode,
    "date": datetime.date.fromisoformat,
    "datetime": decode_moment,
    "float": float,
    "omit": lambda _: OMIT,
    "pairs": lambda pairs: {decode(key): decode(member) for key, member in pairs},
    "timedelta": lambda microseconds: datetime.timedelta(microseconds=microseconds),
    "undefined": lambda _: series.authored("{{ _hostwright_undefined }}"),
    "vault": series.encrypted,
}


class Line:
    """A worker has one, to the controller."""

    def __init__(self) -> None:
        # A plugin may have threads.
        self.lock = threading.RLock()

    def open(self, file: int) -> None:
        self.stream = socket.socket(fileno=file).makefile("rwb")

    def receive(self) -> Any:
        """None once the controller has hung up."""
        text = self.stream.readline()
        return decode(json.loads(text)) if text else None

    def tell(self, kind: str, **content: Any) -> None:
        text = json.dumps(encode({"kind": kind, **content}), ensure_ascii=False)
        with self.lock:
            self.stream.write(text.encode(errors="replace") + b"\n")
            self.stream.flush()

    def ask(self, kind: str, **content: Any) -> Any:
        with self.lock:
            self.tell(kind, **content)
            reply = self.receive()
        if "failure" in reply:
            raise (AnsibleConnectionFailure if reply.get("is_unreachable") else AnsibleError)(reply["failure"])
        return reply["value"]


line = Line()

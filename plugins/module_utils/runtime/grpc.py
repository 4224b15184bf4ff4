"""One call of gRPC.

Nodes have neither crictl nor a gRPC library, so this speaks the little of HTTP/2 and protobuf that one call needs.
"""

from __future__ import annotations

import itertools
import re
import socket
import struct
import time
from typing import Any, Callable, Iterator
from urllib.parse import unquote

from ..host.errors import ProvisionError

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS, _PING = 0, 1, 3, 4, 6
_END_STREAM = _ACK = 1
_END_HEADERS = 4
_NO_HEADER_TABLE = struct.pack(">HI", 1, 0)
_REQUEST = {
    ":method": "POST",
    ":scheme": "http",
    ":authority": "localhost",
    "content-type": "application/grpc",
    "te": "trailers",
}
_PREFIX_OF_A_MESSAGE = 5
# The characters that have each length of code in HPACK's Huffman table (RFC 7541). gRPC sends only printable ones.
_CHARACTERS = {
    5: "012aceiost",
    6: " %-./3456789=A_bdfghlmnpru",
    7: ":BCDEFGHIJKLMNOPQRSTUVWYjkqvwxyz",
    8: "&*,;XZ",
    10: '!"()?',
    11: "'+|",
    12: "#>",
    13: "\0$@[]~",
    14: "^}",
    15: "<`{",
    19: "\\",
}


class CallError(ProvisionError):
    """The server has refused the call, or has not answered. The text is its complaint."""


def call(address: str, method: str, message: bytes, seconds: float, check: Callable[[], None] | None = None) -> bytes:
    """Return the answer of containerd, at its Unix socket.

    `check` is called several times a second. If it raises, the connection closes, and that cancels the call.
    """
    try:
        with socket.socket(socket.AF_UNIX) as channel:
            channel.connect(address)
            return call_on(channel, method, message, seconds, check)
    except TimeoutError as error:
        raise CallError(f"containerd gave {error}") from None
    except OSError as error:
        raise CallError(f"containerd's socket: {error}") from None


def call_on(
    channel: socket.socket, method: str, message: bytes, seconds: float, check: Callable[[], None] | None = None
) -> bytes:
    """Return the answer of the server at the other end of a new connection. Raise OSError if that breaks."""
    headers = b"".join(b"\0" + _text(name) + _text(value) for name, value in {":path": method, **_REQUEST}.items())
    deadline = time.monotonic() + seconds

    def keep_waiting() -> None:
        if check:
            check()
        if time.monotonic() > deadline:
            raise TimeoutError(f"no answer within {seconds:.0f} s")

    channel.sendall(
        _PREFACE
        + _frame(_SETTINGS, 0, 0, _NO_HEADER_TABLE)
        + _frame(_HEADERS, _END_HEADERS, 1, headers)
        + _frame(_DATA, _END_STREAM, 1, struct.pack(">BI", 0, len(message)) + message)
    )
    channel.settimeout(0.1)
    return _answer(channel, keep_waiting)


def fields_of(message: bytes) -> dict[int, list[Any]]:
    """Decode a message of protobuf that has only whole numbers, texts and messages. The last two stay bytes."""
    rest = iter(message)

    def number(first: int) -> int:
        return first if first < 128 else first & 127 | number(next(rest, 0)) << 7

    found: dict[int, list[Any]] = {}
    for first in rest:
        key, value = number(first), number(next(rest, 0))
        has_length = key & 7 == 2
        found.setdefault(key >> 3, []).append(bytes(itertools.islice(rest, value)) if has_length else value)
    return found


def field(number: int, content: bytes | str) -> bytes:
    """Encode a field of protobuf that is a text or a message."""
    data = content.encode() if isinstance(content, str) else content
    size, length = len(data), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + data


def choice(number: int, value: int) -> bytes:
    """Encode a field of protobuf that is an enum."""
    return bytes([number << 3, value])


def _answer(channel: socket.socket, keep_waiting: Callable[[], None]) -> bytes:
    def read(size: int) -> bytes:
        content = b""
        while len(content) < size:
            try:
                more = channel.recv(size - len(content))
            except socket.timeout:
                keep_waiting()
                continue
            if not more:
                raise ConnectionError("it was closed")
            content += more
        return content

    data = b""
    while True:
        head = read(9)
        kind, flags = head[3:5]
        body = read(int.from_bytes(head[:3], "big"))
        if kind in (_SETTINGS, _PING) and not flags & _ACK:
            channel.sendall(_frame(kind, _ACK, 0, body if kind == _PING else b""))
        elif kind == _DATA:
            data += body
            if len(data) >= _PREFIX_OF_A_MESSAGE + int.from_bytes(data[1:_PREFIX_OF_A_MESSAGE], "big"):
                return data[_PREFIX_OF_A_MESSAGE:]
        elif kind == _RESET or (kind == _HEADERS and flags & _END_STREAM):
            texts = list(_texts_of_headers(body)) if kind == _HEADERS else []
            said = unquote(dict(zip(texts, texts[1:])).get("grpc-message", "the server ended the call"))
            # A registry may redirect to a signed address.
            raise CallError(re.sub(r"\?[^\s\"]+", "", said))


def _texts_of_headers(block: bytes) -> Iterator[str]:
    """Yield each name and value that is spelled out. With no table of headers, that is all but HTTP's own."""
    rest = iter(block)

    def number(first: int, bits: int) -> int:
        maximum = (1 << bits) - 1
        value, shift = first & maximum, 0
        is_continued = value == maximum
        while is_continued:
            byte = next(rest, 0)
            value, shift, is_continued = value + ((byte & 127) << shift), shift + 7, byte > 127
        return value

    for first in rest:
        is_literal = first < 32 or 64 <= first < 128
        index = number(first, 7 if first >= 128 else 6 if first >= 64 else 5 if first >= 32 else 4)
        for dummy in range((1 if index else 2) if is_literal else 0):
            start = next(rest, 0)
            content = bytes(next(rest, 0) for dummy in range(number(start, 7)))
            yield _decoded(content) if start > 127 else content.decode("ascii", "replace")


def _decoded(content: bytes) -> str:
    """Decode a text in HPACK's Huffman code."""
    # The code is canonical: within one length, the codes count up in the order of their characters.
    codes = {}
    code = length = 0
    for size, characters in _CHARACTERS.items():
        code, length = code << (size - length), size
        for character in characters:
            codes[f"{code:0{size}b}"] = character
            code += 1
    text = bits = ""
    for bit in "".join(f"{byte:08b}" for byte in content):
        bits += bit
        if bits in codes:
            text, bits = text + codes[bits], ""
    return text


def _frame(kind: int, flags: int, stream: int, body: bytes) -> bytes:
    return len(body).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + body


def _text(text: str) -> bytes:
    return bytes([len(text)]) + text.encode()

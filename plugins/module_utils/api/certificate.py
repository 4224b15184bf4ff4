"""The common name and the dates of a certificate. The standard library has no public way to read them."""

from __future__ import annotations

import base64
import calendar
import contextlib
import re
import time
from typing import Iterator

from ..host.errors import ProvisionError

_PEM = re.compile(r"-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----", re.DOTALL)
_COMMON_NAME = b"\x55\x04\x03"
_VERSION_TAG = 0xA0


def common_name(pem: str) -> str | None:
    with _reading():
        for dummy, names in _children(_fields(pem)[4]):
            for dummy, attribute in _children(names):
                kind, value = _children(attribute)
                if kind[1] == _COMMON_NAME:
                    return value[1].decode()
    return None


def validity(pem: str) -> list[float]:
    """Return the epoch seconds at which a certificate begins and ends. Dates before 2050 have a year of two digits."""
    with _reading():
        texts = [date.decode() for dummy, date in _children(_fields(pem)[3])]
        return [calendar.timegm(time.strptime(f"20{text}"[-15:], "%Y%m%d%H%M%SZ")) for text in texts]


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (IndexError, ValueError):
        raise ProvisionError("The certificate is not a PEM certificate.") from None


def _fields(pem: str) -> list[bytes]:
    """Return the fields of a certificate, without its version.

    In the order of RFC 5280 they begin with serial number, signature, issuer, validity and subject.
    """
    match = _PEM.search(pem)
    certificate = _children(base64.b64decode(match[1] if match else ""))[0][1]
    return [content for tag, content in _children(_children(certificate)[0][1]) if tag != _VERSION_TAG]


def _children(der: bytes) -> list[tuple[int, bytes]]:
    """Split DER into its top-level tags and their contents."""
    children = []
    at = 0
    while at < len(der):
        tag = der[at]
        length = der[at + 1]
        at = at + 2
        if length & 0x80:
            width = length & 0x7F
            length = int.from_bytes(der[at : at + width], "big")
            at = at + width
        children.append((tag, der[at : at + length]))
        at += length
    return children

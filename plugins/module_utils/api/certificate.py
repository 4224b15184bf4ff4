"""The common name of a client certificate. The standard library has no public way to read it."""

from __future__ import annotations

import base64
import re

from ..host.errors import ProvisionError

_PEM = re.compile(r"-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----", re.DOTALL)
_COMMON_NAME = b"\x55\x04\x03"
_VERSION_TAG = 0xA0


def common_name(pem: str) -> str | None:
    match = _PEM.search(pem)
    try:
        certificate = _children(base64.b64decode(match[1] if match else ""))[0][1]
        fields = [content for tag, content in _children(_children(certificate)[0][1]) if tag != _VERSION_TAG]
        # RFC 5280: serial number, signature, issuer, validity, subject.
        for dummy, names in _children(fields[4]):
            for dummy, attribute in _children(names):
                kind, value = _children(attribute)
                if kind[1] == _COMMON_NAME:
                    return value[1].decode()
    except (IndexError, ValueError):
        raise ProvisionError("The client certificate is not a PEM certificate.") from None
    return None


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

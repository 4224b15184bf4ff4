"""The lab's certificate authority."""

from __future__ import annotations

import datetime
import ipaddress
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

PEM = serialization.Encoding.PEM
YEAR = 365 * 86400


class Authority:
    """A CA kept in `folder`, made on first use. No one gets the certificate of an intermediate's root."""

    def __init__(self, folder: Path, is_intermediate: bool = False) -> None:
        self.certificate = folder / "ca.crt"
        key_file = folder / "ca.key"
        self._name = _name("lab-ca")
        if not key_file.exists():
            key = ec.generate_private_key(ec.SECP256R1())
            key_file.write_bytes(_pem(key))
            root_key = ec.generate_private_key(ec.SECP256R1()) if is_intermediate else key
            request = self._request(self._name, key, issuer=_name("lab-root") if is_intermediate else None)
            request = request.add_extension(x509.BasicConstraints(True, None), critical=True)
            self.certificate.write_bytes(request.sign(root_key, hashes.SHA256()).public_bytes(PEM))
        loaded = serialization.load_pem_private_key(key_file.read_bytes(), None)
        assert isinstance(loaded, ec.EllipticCurvePrivateKey)
        self._key = loaded

    def issue(self, user: str, group: str | None = None, addresses: tuple[str, ...] = (), seconds: int = YEAR) -> bytes:
        """Return a certificate and its key in one PEM text, as the kubelet stores its own."""
        key = ec.generate_private_key(ec.SECP256R1())
        request = self._request(_name(user, group), key, seconds)
        if addresses:
            names = [
                x509.DNSName(a) if a.endswith(".invalid") else x509.IPAddress(ipaddress.ip_address(a))
                for a in addresses
            ]
            request = request.add_extension(x509.SubjectAlternativeName(names), critical=False)
        return request.sign(self._key, hashes.SHA256()).public_bytes(PEM) + _pem(key)

    def _request(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, seconds: int = YEAR, issuer: x509.Name | None = None
    ) -> x509.CertificateBuilder:
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        end = now + datetime.timedelta(seconds=seconds)
        return x509.CertificateBuilder(
            issuer or self._name, subject, key.public_key(), x509.random_serial_number(), now - day, end
        )


def _name(user: str, group: str | None = None) -> x509.Name:
    groups = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group)] if group else []
    return x509.Name([*groups, x509.NameAttribute(NameOID.COMMON_NAME, user)])


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())

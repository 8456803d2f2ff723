"""A throwaway certificate authority, so that every connection in the testbed is verified TLS."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_CA_USAGE = x509.KeyUsage(
    digital_signature=True,
    key_cert_sign=True,
    crl_sign=True,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)


@dataclass(frozen=True)
class KeyPair:
    cert_file: Path
    key_file: Path


def write_private(path: Path, content: bytes) -> Path:
    """Write a credential that only this user can read."""
    path.touch(mode=0o600)
    path.write_bytes(content)
    return path


class Authority:
    """A new CA that keeps its files in `folder`."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name("testbed-ca", ())
        draft = (
            self._draft(self._name, self._key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
            .add_extension(_CA_USAGE, critical=True)
        )
        self.pair = self._sign("ca", draft, self._key)
        self.ca_file = self.pair.cert_file

    def issue(self, name: str, groups: Sequence[str] = (), hosts: Sequence[str] = ()) -> KeyPair:
        """A client certificate for user `name`. It can also serve `hosts` (DNS names or addresses)."""
        key = ec.generate_private_key(ec.SECP256R1())
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH])
        draft = self._draft(_name(name, groups), key).add_extension(usage, critical=False)
        if hosts:
            draft = draft.add_extension(x509.SubjectAlternativeName(map(_host, hosts)), critical=False)
        # The serial keeps a second certificate for one name from replacing files that are in use.
        return self._sign(f"{name.replace(':', '-')}-{x509.random_serial_number() % 2**32:08x}", draft, key)

    def _draft(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        now = datetime.now(UTC)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(hours=1))
            .not_valid_after(now + timedelta(days=30))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(issuer, critical=False)
        )

    def _sign(self, stem: str, draft: x509.CertificateBuilder, key: ec.EllipticCurvePrivateKey) -> KeyPair:
        pem = serialization.Encoding.PEM
        cert_file = self._folder / f"{stem}.crt"
        cert_file.write_bytes(draft.sign(self._key, hashes.SHA256()).public_bytes(pem))
        secret = key.private_bytes(
            pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        return KeyPair(cert_file, write_private(self._folder / f"{stem}.key", secret))


def _name(common_name: str, groups: Sequence[str]) -> x509.Name:
    organizations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*organizations, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)

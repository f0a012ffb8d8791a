"""What a phone needs: this machine's address, and HTTPS, without which browsers withhold the camera."""

import datetime
import ipaddress
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import ifaddr
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from snapspot.server.tokens import write_secret

_VIRTUAL = ("docker", "br-", "veth", "virbr", "vmnet", "vbox", "virtualbox", "hyper-v", "utun", "tun", "wg", "bridge")
_LIFETIME = datetime.timedelta(days=397)  # the longest that Apple's devices accept
_RENEW_BEFORE = datetime.timedelta(days=30)


def local_addresses() -> list[str]:
    return likeliest_first(
        (adapter.nice_name, address.ip)
        for adapter in ifaddr.get_adapters()
        for address in adapter.ips
        if isinstance(address.ip, str)
    )


def likeliest_first(interfaces: Iterable[tuple[str, str]]) -> list[str]:
    """Of (interface, IPv4 address) pairs, the addresses that a phone might reach, with Wi-Fi and cable first."""
    ranked = [
        (name.lower().startswith(_VIRTUAL), not address.is_private, text)
        for name, text in interfaces
        if not ((address := ipaddress.ip_address(text)).is_loopback or address.is_link_local)
    ]
    return [text for *_, text in sorted(ranked)]


def own_certificate(state: Path, hosts: Collection[str]) -> Path:
    """A file with a self-signed certificate for `hosts`, and its key. It is reused, so a phone accepts it once."""
    path = state / "certificate.pem"
    now = datetime.datetime.now(datetime.UTC)
    names = {_alternative_name(host) for host in hosts}
    with suppress(FileNotFoundError, ValueError, x509.ExtensionNotFound):  # a damaged one is replaced too
        serialization.load_pem_private_key(path.read_bytes(), None)
        old = x509.load_pem_x509_certificate(path.read_bytes())
        old_names = set(old.extensions.get_extension_for_class(x509.SubjectAlternativeName).value)
        if names <= old_names and old.not_valid_after_utc - now > _RENEW_BEFORE:
            return path
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "snapspot")])
    start = now - datetime.timedelta(days=1)  # a phone's clock may be behind
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_secret(path, certificate.public_bytes(pem) + private)
    return path


def fingerprint(path: Path) -> str:
    """SHA-256, as a browser shows it."""
    return x509.load_pem_x509_certificate(path.read_bytes()).fingerprint(hashes.SHA256()).hex(":").upper()


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())

"""Turns any text into what Kubernetes accepts, without letting two texts become one."""

import hashlib
import re
from functools import lru_cache

_MAX = 63
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?")
_DNS_LABEL = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
# The controller names every object on every pass.
_remembered = lru_cache(maxsize=1 << 15)


def is_label_value(text: str) -> bool:
    return bool(_LABEL_VALUE.fullmatch(text))


def is_dns_label(text: str) -> bool:
    return bool(_DNS_LABEL.fullmatch(text))


def is_label_key(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return is_label_value(name) and (
        not slash or (len(prefix) <= 253 and all(map(is_dns_label, prefix.split("."))))
    )


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _hashed(text: str, identity: str) -> str:
    digest = hashlib.sha256(_bytes(identity)).hexdigest()[:12]
    slug = re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")[: _MAX - len(digest) - 1].rstrip("-")
    return f"{slug or 'value'}-{digest}"


@_remembered
def label_value(text: str) -> str:
    if is_label_value(text):
        return text
    if len(data := _bytes(text)) <= _MAX:
        return _hashed(text, text)
    # FNV-1a, as topograph has it, so that selectors written for its values still match.
    digest = 0xCBF29CE484222325
    for byte in data:
        digest = ((digest ^ byte) * 0x100000001B3) % (1 << 64)
    return f"x{digest:x}"


@_remembered
def object_name(instance: str, kind: str, value: str) -> str:
    return _hashed(f"topology-agent-{kind}-{value}", f"{instance}\0{kind}\0{value}")

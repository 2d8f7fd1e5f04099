"""Which URLs and network addresses may be requested."""

import asyncio
import ipaddress
import socket
import urllib.request
from contextlib import suppress
from typing import Any

from yarl import URL

from visual_explica.core.reasons import Reason
from visual_explica.pictures.decoder import UnusableImageError

_MAX_URL_LENGTH = 8000
_INTERNAL_DOMAINS = (".localhost", ".local", ".localdomain", ".internal", ".intranet", ".lan", ".corp", ".home.arpa")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def web_url(text: str, base: URL | None = None) -> URL | None:
    """None for anything but an http or https URL with a host."""
    try:
        url = URL(text.strip())
        url = base.join(url) if base else url
        valid = url.scheme in ("http", "https") and bool(url.host) and bool(url.port) and len(text) <= _MAX_URL_LENGTH
    except ValueError:
        return None
    return url.with_fragment(None).with_user(None) if valid else None


def is_public(host: str) -> bool:
    address = ipaddress.ip_address(host.partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address):  # These forms carry an IPv4 address inside.
        translated = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not address.is_multicast


def public_socket(address_info: tuple[Any, ...]) -> socket.socket:
    """Checks the very address about to be connected to, so neither DNS nor a redirect can get round it."""
    family, kind, protocol, _, address = address_info
    if not is_public(address[0]):
        raise UnusableImageError(Reason.PRIVATE_ADDRESS)
    return socket.socket(family, kind, protocol)


def proxy_for(url: URL, setting: str | None) -> str | None:
    if setting != "environment":
        return setting
    proxies = urllib.request.getproxies_environment()
    if urllib.request.proxy_bypass(url.host or "") or not (proxy := proxies.get(url.scheme) or proxies.get("all")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def require_public_name(host: str) -> None:
    """A proxy makes the connection, so all that can be checked is what the name means here.

    Many clusters resolve only their own names, so one that does not resolve passes unless it looks internal.
    """
    name = host.rstrip(".")
    if not {".", ":"} & set(name) or name.endswith(_INTERNAL_DOMAINS):
        raise UnusableImageError(Reason.PRIVATE_ADDRESS)
    with suppress(OSError):
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        if not all(is_public(str(address[0])) for *_, address in found):
            raise UnusableImageError(Reason.PRIVATE_ADDRESS)

"""Whether an address lies inside the user's own network. Nothing is contacted, only looked up."""

import ipaddress
import re
import socket
from contextlib import suppress
from enum import Enum
from urllib.parse import urlsplit

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

# Not `is_private`, which takes in 198.18/15, the range in which VPN clients answer for public
# names. 100.64/10 is left out too: a carrier or a mesh network shares it with strangers.
_PRIVATE_V4 = ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16")
_PRIVATE_V6 = ("::1/128", "fc00::/7", "fe80::/10")
_PRIVATE = tuple(map(ipaddress.ip_network, _PRIVATE_V4 + _PRIVATE_V6))
_HOST = re.compile(r"[\w.-]+|[\da-f:.]+(%[\w.-]+)?")


class Reach(Enum):
    PRIVATE = "is private"
    PUBLIC = "is outside the private address ranges"
    UNKNOWN = "does not resolve, and so may be public"


def host_of(address: str) -> str | None:
    """Find the host, without any password or key. None where HTTP clients might disagree."""
    address = address.strip()
    with suppress(ValueError):
        url = urlsplit(address if "://" in address else f"//{address}")
        url.port  # noqa: B018 - it raises where a password with a slash is taken for a port
        host = (url.hostname or "").removesuffix(".")
        if _HOST.fullmatch(host) and not re.search(r"[\\\s]", address):
            return host
    return None


def reach(host: str) -> Reach:
    """Look a host up. A name is private only if every address that it has is."""
    if literal := _literal(host):
        is_private = literal.is_unspecified or _is_private(literal)  # 0.0.0.0 is this machine
    else:
        try:
            found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            return Reach.UNKNOWN
        is_private = all(_is_private(ipaddress.ip_address(each[4][0])) for each in found)
    return Reach.PRIVATE if is_private else Reach.PUBLIC


def proxy_for(address: str) -> str | None:
    """Find the proxy that HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY choose for it."""
    from requests import utils

    url = address.strip() if "://" in address else f"http://{address.strip()}"
    proxy: str | None = utils.select_proxy(url, utils.get_environ_proxies(url))
    return proxy


def _literal(host: str) -> Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(host)
    with suppress(OSError, ValueError):  # 2130706433, 0x7f.1 and 010.0.0.1, which is 8.0.0.1
        return ipaddress.IPv4Address(socket.inet_aton(host))
    return None


def _is_private(address: Address) -> bool:
    plain = getattr(address, "ipv4_mapped", None) or address
    return any(plain in network for network in _PRIVATE)

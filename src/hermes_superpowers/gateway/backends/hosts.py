"""Classification of a provider's URL, and the proxy to reach it through."""

import ipaddress
import urllib.request
from contextlib import suppress
from urllib.parse import urlsplit

_LOCAL_DOMAINS = ("localhost", "local", "lan", "home.arpa", "host.docker.internal")


def is_in_domain(url: str, *domains: str) -> bool:
    """Return True if the host of `url` is one of `domains` or a subdomain of one."""
    return f".{urlsplit(url).hostname}".endswith(tuple(f".{domain}" for domain in domains))


def _parse_address(url: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(urlsplit(url).hostname or "")
    except ValueError:
        return None


def is_local_url(url: str) -> bool:
    """Return True if the host of `url` is this machine or is on a private network."""
    address = _parse_address(url)
    return not address.is_global if address else is_in_domain(url, *_LOCAL_DOMAINS)


def find_proxy(url: str) -> str | None:
    """Return the proxy that the environment sets for `url`, or None. `no_proxy` may list address ranges.

    aiohttp's `trust_env` would use two threads and read `.netrc` on every request.
    """
    parts, address, proxies = urlsplit(url), _parse_address(url), urllib.request.getproxies()
    if is_in_domain(url, "localhost") or urllib.request.proxy_bypass(parts.netloc):
        return None
    if address:
        for entry in ("127.0.0.0/8", "::1", *proxies.get("no", "").replace(",", " ").split()):
            with suppress(ValueError):  # a host name
                if address in ipaddress.ip_network(entry.replace("[", "").replace("]", ""), strict=False):
                    return None
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"

"""Reaching the API server through an HTTP proxy, chosen as the kubelet chooses it."""

from __future__ import annotations

import base64
import http.client
import ipaddress
import socket
from typing import Mapping
from urllib.parse import SplitResult, unquote, urlsplit


def choose(explicit: str | None, environment: Mapping[str, str], host: str, port: int) -> SplitResult | None:
    address = explicit or environment.get("HTTPS_PROXY") or environment.get("https_proxy")
    exceptions = (environment.get("NO_PROXY") or environment.get("no_proxy") or "").lower().split(",")
    exceptions += ["localhost", "127.0.0.0/8", "::1"]
    if not address or (not explicit and any(_covers(entry.strip(), host, port) for entry in exceptions)):
        return None
    proxy = urlsplit(address if "://" in address else f"http://{address}")
    if proxy.scheme != "http" or not proxy.hostname:
        raise ValueError("its proxy is not an http:// address. Use one, or list the server in NO_PROXY")
    return proxy


def tunnel(proxy: SplitResult, host: str, port: int, timeout: float) -> socket.socket:
    # http.client's own tunnel mangles IPv6 addresses before Python 3.11.
    target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
    if proxy.username:
        login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
        lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}")
    with socket.create_connection((proxy.hostname, proxy.port or 80), timeout) as channel:
        channel.sendall("\r\n".join([*lines, "", ""]).encode())
        with http.client.HTTPResponse(channel, method="CONNECT") as response:
            response.begin()
        if response.status != 200:
            raise OSError(f"the proxy {proxy.hostname} answered {response.status}")
        return channel.dup()


def _covers(entry: str, host: str, port: int) -> bool:
    if entry.startswith("[") or entry.count(":") == 1:
        entry = entry[: -len(f":{port}")] if entry.endswith(f":{port}") else entry
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        domain = entry.lstrip("*")
        return entry in ("*", host) or bool(domain and host.endswith(domain if domain[0] == "." else f".{domain}"))

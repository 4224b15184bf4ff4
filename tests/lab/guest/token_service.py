"""Runs on a lab node: gives the token in /opt/private/token to anyone with a login that /opt/private/logins has."""

from __future__ import annotations

import base64
import http.server
import json
import ssl
from pathlib import Path

FOLDER = Path("/opt/private")


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        login = base64.b64decode(self.headers.get("Authorization", "").partition("Basic ")[2]).decode()
        if login not in (FOLDER / "logins").read_text().splitlines():
            self.send_error(401)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"token": (FOLDER / "token").read_text()}).encode())

    def do_POST(self) -> None:
        """Refuse OAuth. containerd tries OAuth first, and then Docker's own way."""
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_error(404)


server = http.server.ThreadingHTTPServer(("10.0.2.15", 5445), Handler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(FOLDER / "server.pem")
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()

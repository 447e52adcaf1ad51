"""An HTTPS proxy on loopback that answers for every provider's real host name, and forwards nothing."""

import ssl
from functools import cache

import trustme

from support.model_server import ModelServer


class ProviderNetwork(ModelServer):
    """A ModelServer that is also a proxy. A process reaches it under any host name with `variables`."""

    def __init__(self, script, directory):
        super().__init__(script)
        authority = trustme.CA()
        authority.cert_pem.write_to_path(directory / "ca.pem")
        self.variables = {"HTTPS_PROXY": self.origin, "SSL_CERT_FILE": str(directory / "ca.pem")}
        self.variables["REQUESTS_CA_BUNDLE"] = self.variables["SSL_CERT_FILE"]

        @cache
        def create_context(host):
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert(host).configure_cert(context)
            return context

        request_handler = self.RequestHandlerClass

        class TunnelHandler(request_handler):
            def do_CONNECT(self):
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                context = create_context(self.path.rpartition(":")[0])
                with context.wrap_socket(self.connection, server_side=True) as connection:
                    request_handler(connection, self.client_address, self.server)

        self.RequestHandlerClass = TunnelHandler

    def handle_error(self, request, client_address):
        """A client that times out or exits during the TLS handshake is not an error of the test."""

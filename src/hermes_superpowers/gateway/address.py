"""The URL and token with which a client reaches a gateway."""

from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote


@dataclass(frozen=True)
class GatewayAddress:
    url: str
    """Ends in `/v1`."""
    token: str = field(repr=False)

    @classmethod
    def on_port(cls, port: int, token: str) -> Self:
        """Return the address of the gateway on the loopback `port`."""
        return cls(f"http://127.0.0.1:{port}/v1", token)

    def for_bucket(self, bucket: str) -> GatewayAddress:
        """Return an address whose calls count in `bucket`, for a client that cannot send a header."""
        return GatewayAddress(f"{self.url.removesuffix('/v1')}/b/{quote(bucket, safe='')}/v1", self.token)

"""Where the server is, and the channels that reach it."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import grpc

from .v1 import graph_service_pb2, model_service_pb2, signature_service_pb2, tensor_service_pb2

PathLike: TypeAlias = str | os.PathLike[str]

# gRPC allows no more attempts than this.
MAX_ATTEMPTS = 5
FIRST_BACKOFF_SECONDS = 0.25
# Above any answer that a server's limits allow, as gRPC's default of 4 MiB is not.
_MAX_RESPONSE_BYTES = 256 << 20


def _service_config() -> str:
    """Spreads calls over a name's replicas, and retries each unary one, also through the stubs."""
    files = (tensor_service_pb2, signature_service_pb2, graph_service_pb2, model_service_pb2)
    unary = [
        {"service": service.full_name, "method": method.name}
        for file in files
        for service in file.DESCRIPTOR.services_by_name.values()
        for method in service.methods
        if not (method.client_streaming or method.server_streaming)
    ]
    retries = {
        "maxAttempts": MAX_ATTEMPTS,
        "initialBackoff": f"{FIRST_BACKOFF_SECONDS}s",
        "maxBackoff": "2s",
        "backoffMultiplier": 2,
        "retryableStatusCodes": ["UNAVAILABLE"],
    }
    methods = [{"name": unary, "retryPolicy": retries}]
    return json.dumps({"loadBalancingConfig": [{"round_robin": {}}], "methodConfig": methods})


def _read_pem(path: Path) -> bytes:
    pem = path.read_bytes()
    # Given none, gRPC would trust the usual authorities.
    if b"-----BEGIN " not in pem:
        raise ValueError(f"{path} is not a PEM file")
    return pem[pem.index(b"-----BEGIN ") :]


@dataclass(frozen=True)
class Connection:
    address: str
    token: str | None = field(repr=False)
    timeout: float
    tls_ca: Path | None
    tls_cert: Path | None
    tls_key: Path | None

    def __post_init__(self) -> None:
        if not 0 < self.timeout < 10**9:
            raise ValueError("timeout is a number of seconds above 0")
        if self.token is not None and not all("!" <= letter <= "~" for letter in self.token or " "):
            raise ValueError('the token must be one ASCII word, with no scope and no "Bearer"')
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("tls_cert and tls_key go together")
        if "@" in self.address:
            raise ValueError("the address takes no user or password; give a token")
        if not self.url.startswith("https://" if self.tls_ca or self.tls_cert else ("http://", "https://")):
            raise ValueError(f"write HOST:PORT, https://HOST:PORT or, with no TLS, http://HOST:PORT, not {self.url}")

    @property
    def url(self) -> str:
        scheme, _, rest = self.address.strip().removeprefix("dns:///").rpartition("://")
        return f"{scheme.lower() or ('https' if self.tls_ca or self.tls_cert else 'http')}://{rest.rstrip('/')}"

    def variables(self) -> dict[str, str]:
        """The environment in which the command reaches the same server."""
        variables = {
            "SERVER": self.url,
            "TOKEN": self.token,
            "CLIENT_TIMEOUT": self.timeout,
            "CLIENT_TLS_CA": self.tls_ca,
            "CLIENT_TLS_CERT": self.tls_cert,
            "CLIENT_TLS_KEY": self.tls_key,
        }
        return {f"TENSORMETA_{name}": str(value) for name, value in variables.items() if value}

    def _channel(self, module: Any, **settings: Any) -> Any:
        """`module` is grpc or grpc.aio."""
        scheme, target = self.url.split("://")
        options = [
            ("grpc.service_config", _service_config()),
            ("grpc.max_receive_message_length", _MAX_RESPONSE_BYTES),
            # By default a channel waits up to two minutes to reconnect, and the retries would not find it back.
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 500),
            # Like the command, which imports must go through.
            ("grpc.enable_http_proxy", 0),
        ]
        if scheme == "http":
            # gRPC takes port 443 for a bare host even with no TLS.
            target += "" if ":" in target.rpartition("]")[2] else ":80"
            return module.insecure_channel(target, options, **settings)
        pems = (_read_pem(path) if path else None for path in (self.tls_ca, self.tls_key, self.tls_cert))
        credentials = grpc.ssl_channel_credentials(*pems)
        return module.secure_channel(target, credentials, options, **settings)

    def channel(self) -> grpc.Channel:
        return grpc.intercept_channel(self._channel(grpc), _Blocking(self))

    def async_channel(self) -> grpc.aio.Channel:
        kinds = (_AsyncUnaryUnary, _AsyncUnaryStream, _AsyncStreamUnary, _AsyncStreamStream)
        channel: grpc.aio.Channel = self._channel(grpc.aio, interceptors=[kind(self) for kind in kinds])
        return channel


@dataclass
class _Defaults:
    """Adds the token and the deadline. Call credentials need TLS, and a service config's deadline comes early."""

    connection: Connection

    def send(self, continuation: Any, client_call_details: Any, request: Any) -> Any:
        metadata = list(client_call_details.metadata or ())
        if self.connection.token:
            metadata.append(("authorization", f"Bearer {self.connection.token}"))
        return continuation(client_call_details._replace(metadata=grpc.aio.Metadata(*metadata)), request)

    def send_unary(self, continuation: Any, client_call_details: Any, request: Any) -> Any:
        if client_call_details.timeout is None:
            client_call_details = client_call_details._replace(timeout=self.connection.timeout)
        return self.send(continuation, client_call_details, request)

    async def send_async(self, continuation: Any, client_call_details: Any, request: Any) -> Any:
        return await self.send(continuation, client_call_details, request)


class _Blocking(
    _Defaults,
    grpc.UnaryUnaryClientInterceptor,
    grpc.UnaryStreamClientInterceptor,
    grpc.StreamUnaryClientInterceptor,
    grpc.StreamStreamClientInterceptor,
):
    intercept_unary_unary = _Defaults.send_unary
    intercept_unary_stream = _Defaults.send
    intercept_stream_unary = intercept_stream_stream = _Defaults.send  # type: ignore[assignment]


# An asyncio channel uses an interceptor for one kind of call only.
class _AsyncUnaryUnary(_Defaults, grpc.aio.UnaryUnaryClientInterceptor):
    async def intercept_unary_unary(self, continuation: Any, client_call_details: Any, request: Any) -> Any:
        return await self.send_unary(continuation, client_call_details, request)


class _AsyncUnaryStream(_Defaults, grpc.aio.UnaryStreamClientInterceptor):
    intercept_unary_stream = _Defaults.send_async


class _AsyncStreamUnary(_Defaults, grpc.aio.StreamUnaryClientInterceptor):
    intercept_stream_unary = _Defaults.send_async  # type: ignore[assignment]


class _AsyncStreamStream(_Defaults, grpc.aio.StreamStreamClientInterceptor):
    intercept_stream_stream = _Defaults.send_async  # type: ignore[assignment]

"""The blocking client and its asyncio twin."""

import asyncio
import functools
import time
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

import grpc

from . import _model_operations as model_operations
from . import _operations as operations
from . import _program as program
from ._connection import FIRST_BACKOFF_SECONDS, MAX_ATTEMPTS, Connection, PathLike
from ._errors import Error
from ._operations import Call, Caller, Operation
from .v1.graph_service_pb2_grpc import GraphServiceStub
from .v1.model_service_pb2_grpc import ModelServiceStub
from .v1.profiler_service_pb2_grpc import ProfilerServiceStub
from .v1.signature_service_pb2_grpc import SignatureServiceStub
from .v1.tensor_service_pb2_grpc import TensorServiceStub

P = ParamSpec("P")
T = TypeVar("T")

DEFAULT_ADDRESS = "127.0.0.1:50051"
DEFAULT_TIMEOUT_SECONDS = 30.0


class _Backoff:
    """The channel's retries, for the command, which has a connection of its own."""

    def __init__(self, timeout: float) -> None:
        self.deadline = time.monotonic() + timeout
        self.pauses: Iterator[float] = (FIRST_BACKOFF_SECONDS * 2**attempt for attempt in range(MAX_ATTEMPTS - 1))

    def pause_after(self, error: Error) -> float:
        """Raises the error if it is not worth another try."""
        pause = next(self.pauses, None)
        # Whoever reads a source has tried it several times already.
        may_pass = error.code == grpc.StatusCode.UNAVAILABLE and error.reason != "SOURCE_UNAVAILABLE"
        if not may_pass or pause is None or time.monotonic() + pause > self.deadline:
            raise error
        return pause


def _blocking(plan: Callable[Concatenate[Caller, P], Operation[T]]) -> Callable[Concatenate[Caller, P], T]:
    @functools.wraps(plan)
    def method(self: Caller, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        operation = plan(self, *arguments, **keywords)
        if isinstance(operation, Call):
            try:
                return operation.read(operation.method(operation.request))
            except grpc.RpcError as failure:
                raise Error.from_rpc_error(failure) from None
        backoff = _Backoff(operation.server.timeout if operation.server else 0)
        settings = operation.server.variables() if operation.server else {}
        while True:
            try:
                return operation.read(program.run(operation.arguments, settings))
            except Error as error:
                time.sleep(backoff.pause_after(error))

    return method


def _awaitable(
    plan: Callable[Concatenate[Caller, P], Operation[T]],
) -> Callable[Concatenate[Caller, P], Coroutine[Any, Any, T]]:
    @functools.wraps(plan)
    async def method(self: Caller, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        operation = plan(self, *arguments, **keywords)
        if isinstance(operation, Call):
            try:
                return operation.read(await operation.method(operation.request))
            except grpc.RpcError as failure:
                raise Error.from_rpc_error(failure) from None
        backoff = _Backoff(operation.server.timeout if operation.server else 0)
        settings = operation.server.variables() if operation.server else {}
        while True:
            try:
                return operation.read(await program.run_async(operation.arguments, settings))
            except Error as error:
                await asyncio.sleep(backoff.pause_after(error))

    return method


class _BaseClient:
    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        token: str | None = None,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
        tls_ca: PathLike | None = None,
        tls_cert: PathLike | None = None,
        tls_key: PathLike | None = None,
    ) -> None:
        """`address` is HOST:PORT, or https://HOST:PORT for TLS. The socket opens with the first call.

        `timeout` is each call's deadline in seconds, retries included. `tls_ca` is a PEM file to trust in place of
        the usual authorities, and `tls_cert` and `tls_key` are the client's own.
        """
        self.address = address
        token = (token or "").removeprefix("\ufeff").strip() or None
        # The command reads them again later, when the working folder may be another.
        files = (None if path is None else Path(path).absolute() for path in (tls_ca, tls_cert, tls_key))
        self._connection: Connection | None = Connection(address, token, timeout, *files)
        self._is_local = False
        self._open(self._connection)

    def _open(self, connection: Connection) -> None:
        raise NotImplementedError


class Client(_BaseClient):
    """A connection to a server, which threads may share.

    `tensors`, `signatures`, `graphs`, `models` and `profiler` are the generated stubs, with the same token, deadline
    and retries.
    """

    def _open(self, connection: Connection) -> None:
        self.channel = connection.channel()
        self.tensors = TensorServiceStub(self.channel)
        self.signatures = SignatureServiceStub(self.channel)
        self.graphs = GraphServiceStub(self.channel)
        self.models = ModelServiceStub(self.channel)
        self.profiler = ProfilerServiceStub(self.channel)

    analyze = _blocking(model_operations.analyze)
    check = _blocking(operations.check)
    create = _blocking(operations.create)
    describe = _blocking(operations.describe)
    diff = _blocking(model_operations.diff)
    evaluate = _blocking(operations.evaluate)
    expand = _blocking(operations.expand)
    fit = _blocking(model_operations.fit)
    import_model = _blocking(model_operations.import_model)
    inspect = _blocking(model_operations.inspect)

    def close(self) -> None:
        self.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_BaseClient):
    """`Client` for asyncio. Make it inside the event loop that will use it."""

    def _open(self, connection: Connection) -> None:
        self.channel = connection.async_channel()
        self.tensors = TensorServiceStub(self.channel)
        self.signatures = SignatureServiceStub(self.channel)
        self.graphs = GraphServiceStub(self.channel)
        self.models = ModelServiceStub(self.channel)
        self.profiler = ProfilerServiceStub(self.channel)

    analyze = _awaitable(model_operations.analyze)
    check = _awaitable(operations.check)
    create = _awaitable(operations.create)
    describe = _awaitable(operations.describe)
    diff = _awaitable(model_operations.diff)
    evaluate = _awaitable(operations.evaluate)
    expand = _awaitable(operations.expand)
    fit = _awaitable(model_operations.fit)
    import_model = _awaitable(model_operations.import_model)
    inspect = _awaitable(model_operations.inspect)

    async def close(self) -> None:
        await self.channel.close(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class _NoServer:
    """Its methods are the package's functions, which read a model on this machine."""

    _connection: Connection | None = None
    _is_local = False
    tensors = signatures = graphs = cast(Any, None)

    diff = _blocking(model_operations.diff)
    fit = _blocking(model_operations.fit)
    inspect = _blocking(model_operations.inspect)


diff = _NoServer().diff
fit = _NoServer().fit
inspect = _NoServer().inspect

"""The bundled server, for as long as a block runs."""

import asyncio
import contextlib
import os
import subprocess
import tempfile
import weakref

from . import _program as program
from ._client import DEFAULT_TIMEOUT_SECONDS, AsyncClient, Client

_STOP_SECONDS = 15


class _Server:
    """It stops when its standard input closes, which the system sees to however this process ends."""

    def __init__(self, store: str) -> None:
        settings = {"TENSORMETA_STORE": store, "RUST_LOG": "error"}
        arguments = ["serve", "--attached", "--listen=127.0.0.1:0", "--drain-seconds=0"]
        with tempfile.TemporaryFile("w+") as log:
            self.process = subprocess.Popen(
                [program.path(), *arguments],
                env=program.environment(settings),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                # Ctrl-C in a notebook or a REPL is not meant for the server.
                start_new_session=True,
            )
            _running.add(self)
            assert self.process.stdout
            with self.process.stdout as output:
                self.address = output.readline().strip()
            if not self.address:
                self.stop()
                log.seek(0)
                raise program.failure(self.process.returncode, log.read())

    def release(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    def stop(self) -> None:
        self.release()
        try:
            self.process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


_running: weakref.WeakSet[_Server] = weakref.WeakSet()


def _release_in_child() -> None:
    """A forked worker's copy of the pipe would keep the server alive after its owner."""
    for server in _running:
        server.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_in_child)


class local:
    """Starts the bundled server on a free loopback port. `with` gives a `Client`, and `async with` an `AsyncClient`.

    The server stops at the end of the block, or when Python ends in any way. It keeps nothing, unless `store` is one
    such as "sqlite:models.db".
    """

    def __init__(self, *, store: str = "memory", timeout: float = DEFAULT_TIMEOUT_SECONDS) -> None:
        self._store, self._timeout = store, timeout

    def __enter__(self) -> Client:
        with contextlib.ExitStack() as stack:
            server = _Server(self._store)
            stack.callback(server.stop)
            client = stack.enter_context(Client(server.address, timeout=self._timeout))
            client._is_local = True
            self._stack = stack.pop_all()
        return client

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    async def __aenter__(self) -> AsyncClient:
        async with contextlib.AsyncExitStack() as stack:
            server = await asyncio.to_thread(_Server, self._store)
            stack.push_async_callback(asyncio.to_thread, server.stop)
            client = await stack.enter_async_context(AsyncClient(server.address, timeout=self._timeout))
            client._is_local = True
            self._async_stack = stack.pop_all()
        return client

    async def __aexit__(self, *_: object) -> None:
        await self._async_stack.aclose()

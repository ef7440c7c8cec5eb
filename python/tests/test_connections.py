import asyncio
import os
import signal
import socket
import subprocess
import sys
import threading
import time

import pytest
import tensormeta
from tensormeta.v1.tensor_service_pb2 import StreamQueryRequest

TOKEN = "0123456789abcdef0123456789abcdef"


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(address.split(":")[1]))) == 0


def calls(bert):
    """One through the channel, and one through the command."""
    return [lambda client: client.describe("f32[1]"), lambda client: client.import_model(bert, name="m")]


def reason_of(call, client):
    with client, pytest.raises(tensormeta.Error) as raised:
        call(client)
    return raised.value.reason


def test_the_token_goes_with_every_kind_of_call(serve, bert, tmp_path):
    (tmp_path / "tokens").write_text(f"write {TOKEN}\n")
    address = serve(f"--token-file={tmp_path / 'tokens'}")
    for call in calls(bert):
        assert reason_of(call, tensormeta.Client(address)) == "UNAUTHENTICATED"
        with tensormeta.Client(f" HTTP://{address}/", token=f"\ufeff{TOKEN}\r\n") as client:
            assert call(client)
            assert len(list(client.tensors.StreamQuery(iter([StreamQueryRequest()])))) == 1

    async def main():
        async with tensormeta.AsyncClient(address, token=TOKEN) as client:
            assert (await client.describe("f32[1]")).shape == (1,)
            return [answer async for answer in client.tensors.StreamQuery([StreamQueryRequest()])]

    assert len(asyncio.run(main())) == 1


def test_tls(serve, bert, tmp_path, monkeypatch):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    making = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-out", cert, "-keyout", key, *names]
    subprocess.run(making, check=True, capture_output=True)
    address = serve(f"--tls-cert={cert}", f"--tls-key={key}")
    monkeypatch.chdir(tmp_path)
    with tensormeta.Client(address, tls_ca=cert.name) as client:
        monkeypatch.undo()
        assert all(call(client) for call in calls(bert))
    cert.write_text("")
    with pytest.raises(ValueError, match="not a PEM file"):
        tensormeta.Client(address, tls_ca=cert)


@pytest.mark.parametrize(
    "settings",
    [{"address": "grpc://a:1"}, {"address": "u:secret@a:1"}, {"token": "Bearer secret"}, {"timeout": 0}],
)
def test_bad_settings_are_refused_and_not_echoed(settings):
    with pytest.raises(ValueError) as raised:
        tensormeta.Client(**settings)
    assert "secret" not in str(raised.value)


def test_a_silent_server_meets_the_deadline(bert):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        for call in calls(bert):
            start = time.monotonic()
            assert reason_of(call, tensormeta.Client(address, timeout=0.5)) == "DEADLINE_EXCEEDED"
            assert time.monotonic() - start > 0.4, "it ended early"

        async def main():
            async with tensormeta.AsyncClient(address, timeout=0.5) as client:
                await client.describe("f32[1]")

        start = time.monotonic()
        with pytest.raises(tensormeta.Error, match="DEADLINE_EXCEEDED"):
            asyncio.run(main())
        assert time.monotonic() - start > 0.4, "it ended early"


def test_an_address_may_be_written_as_for_grpc(serve, bert):
    with tensormeta.Client(f"dns:///{serve()}") as client:
        assert all(call(client) for call in calls(bert))


def test_unavailable_is_retried(serve, bert):
    for call in calls(bert):
        address = free_address()
        assert reason_of(call, tensormeta.Client(address)) == "UNAVAILABLE"
        late = threading.Timer(0.4, serve, kwargs={"listen": address})
        late.start()
        with tensormeta.Client(address) as client:
            assert call(client)
        late.join()


def test_local_stops_with_its_block_and_ignores_other_servers_settings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENSORMETA_TOKEN_FILE", "absent")
    with pytest.raises(KeyError), tensormeta.local() as client:
        assert client.describe("f32[2]").nbytes.value == 8
        raise KeyError
    assert not is_listening(client.address)
    assert not os.listdir()


def test_local_says_why_it_cannot_start(tmp_path):
    with pytest.raises(tensormeta.Error, match="store"), tensormeta.local(store=f"sqlite:{tmp_path}"):
        pass


OWNER = """
import os, sys, time, tensormeta
with tensormeta.local() as client:
    if (worker := os.fork()) != 0:
        print(client.address, worker, flush=True)
    time.sleep(120)
"""


def test_local_stops_when_python_is_killed_though_a_forked_worker_lives():
    with subprocess.Popen([sys.executable, "-c", OWNER], stdout=subprocess.PIPE, text=True) as owner:
        address, worker = owner.stdout.readline().split()
        try:
            assert is_listening(address)
            owner.kill()
            deadline = time.monotonic() + 60
            while is_listening(address):
                assert time.monotonic() < deadline
                time.sleep(0.05)
        finally:
            os.kill(int(worker), signal.SIGKILL)

import os
import subprocess
import sys
from pathlib import Path

import pytest
import tensormeta

REPOSITORY = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("tensormeta")
# No test may reach the hub.
os.environ["HF_HUB_OFFLINE"] = "1"


@pytest.fixture(scope="session")
def bert():
    """It has 512 positions."""
    return REPOSITORY / "conformance/graphs/models/bert.ts14.onnx"


@pytest.fixture(scope="session")
def client(bert):
    with tensormeta.local() as client:
        client.import_model(bert, name="bert")
        yield client


@pytest.fixture
def serve():
    """Starts the installed command with these flags, and gives its address."""
    servers = []

    def start(*flags, listen="127.0.0.1:0"):
        command = [COMMAND, "serve", "--attached", "--store=memory", f"--listen={listen}", *flags]
        servers.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        return servers[-1].stdout.readline().strip()

    yield start
    for server in servers:
        server.communicate()

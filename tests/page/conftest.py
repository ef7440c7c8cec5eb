"""A hub on loopback, servers that read it, and Chromium."""

import json
import os
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import onnx
import pytest
from playwright.sync_api import Browser, ConsoleMessage, Page, sync_playwright

MODELS = Path(__file__).parents[2] / "conformance/graphs/models"
MARKUP = "<img src=x onerror=document.title=1>'\"</textarea></pre><b>"
COMMIT = "0123456789" * 4
Serve = Callable[..., str]


def with_markup() -> bytes:
    """A model whose input, output, node and weight all have markup in their names."""
    ids, table, out = (MARKUP + name for name in ("in", "weight", "out"))
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Add", [ids, table], [out], name=MARKUP + "node")],
        "markup",
        [onnx.helper.make_tensor_value_info(ids, onnx.TensorProto.FLOAT, ["batch", "seq", "width"])],
        [onnx.helper.make_tensor_value_info(out, onnx.TensorProto.FLOAT, None)],
        [onnx.helper.make_tensor(table, onnx.TensorProto.FLOAT, [4], [0.0] * 4)],
    )
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]).SerializeToString()


class Hub(ThreadingHTTPServer):
    """As much of the hub's API as the server uses. Any other path is a page of another site."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), HubHandler)
        bert = (MODELS / "bert.ts14.onnx").read_bytes()
        self.repositories = {
            "acme/bert": {"model.onnx": bert},
            "acme/markup": {"model.onnx": with_markup()},
            "acme/several": {"large.onnx": bert, "small.onnx": with_markup()},
        }
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self) -> None:
        self.reads: list[str] = []
        self.is_down = False
        self.delay = 0.0
        self.other_site = ""


class HubHandler(BaseHTTPRequestHandler):
    server: Hub

    def do_GET(self) -> None:
        path = unquote(urlsplit(self.path).path)
        match = re.fullmatch(r"(?:/api/models)?/(.+?)/(revision|tree|resolve)/[^/]+/?(.*)", path)
        if not match:
            return self.reply(200, self.server.other_site.encode(), {"content-type": "text/html"})
        self.server.reads.append(path)
        time.sleep(self.server.delay)
        if self.server.is_down:
            return None
        repository, view, name = match.groups()
        files = self.server.repositories.get(repository)
        if files is None:
            return self.reply(401, b"{}", {"x-error-code": "RepoNotFound"})
        if view == "revision":
            return self.reply(200, json.dumps({"sha": COMMIT}).encode(), {})
        if view == "tree":
            entries = [{"type": "file", "path": name, "size": len(data)} for name, data in files.items()]
            return self.reply(200, json.dumps(entries).encode(), {})
        start, end = map(int, re.findall(r"\d+", self.headers["range"]))
        part = files[name][start : end + 1]
        return self.reply(206, part, {"content-range": f"bytes {start}-{start + len(part) - 1}/{len(files[name])}"})

    def reply(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "content-length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


@pytest.fixture(scope="session")
def running_hub() -> Iterator[Hub]:
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        yield hub
        hub.shutdown()


@pytest.fixture
def hub(running_hub: Hub) -> Hub:
    running_hub.reset()
    return running_hub


@pytest.fixture(scope="session")
def serve(running_hub: Hub, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Serve]:
    """Starts a server with these flags, and gives the address of its page."""
    servers = []

    def start(*flags: str, log: Path | None = None) -> str:
        command = [os.environ["TENSORMETA"], "serve", "--attached", "--store=memory", "--listen=127.0.0.1:0", *flags]
        environment = {"HF_ENDPOINT": running_hub.url, "RUST_LOG": "debug" if log else "info"}
        with (log or tmp_path_factory.mktemp("server") / "log").open("w") as errors:
            pipe = subprocess.PIPE
            server = subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, stderr=errors, text=True)
        servers.append(server)
        assert server.stdout
        return f"http://{server.stdout.readline().strip()}/"

    yield start
    for server in servers:
        server.communicate()


@pytest.fixture(scope="session")
def site(serve: Serve) -> str:
    """A server with no tokens, which stores one model as `search/encoder`."""
    site = serve()
    command = ["import", str(MODELS / "bert.ts14.onnx"), "--name=search/encoder", f"--server={urlsplit(site).netloc}"]
    subprocess.run([os.environ["TENSORMETA"], *command], check=True, capture_output=True)
    return site


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    # The names under .test stand for hosts that are not local. No other name resolves.
    rules = "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    chromium = shutil.which("chromium")
    assert chromium, "install Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[rules, "--no-proxy-server"])


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """It fails its test if a script fails, or if the page does something that its own policy forbids."""
    faults: list[str] = []

    def note(message: ConsoleMessage) -> None:
        if "Content Security Policy" in message.text and "frame-ancestors" not in message.text:
            faults.append(message.text)

    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.set_default_timeout(20_000)
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(error.message))
        yield page
    assert not faults

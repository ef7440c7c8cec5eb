"""Usage: hub.py BINARY. Checks that models on the hub give the answers of their copies, for few of their bytes."""

import os
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar

from huggingface_hub import constants, hf_hub_download, snapshot_download
from huggingface_hub.errors import HfHubHTTPError

BINARY = sys.argv[1]


class Counter(BaseHTTPRequestHandler):
    """Passes each request on to the hub, and notes the bytes of its answer."""

    answers: ClassVar[list[int]] = []

    def do_GET(self) -> None:
        ranges = {"Range": self.headers["Range"]} if "Range" in self.headers else {}
        try:
            answer = urllib.request.urlopen(urllib.request.Request(constants.ENDPOINT + self.path, headers=ranges))
        except urllib.error.HTTPError as refusal:
            answer = refusal
        body = answer.read()
        self.answers.append(len(body))
        self.send_response(answer.status)
        for name in ["Content-Range", "ETag", "Link", "X-Error-Code", "Retry-After"]:
            if name in answer.headers:
                self.send_header(name, answer.headers[name])
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def run(command: str, model: str, flags: list[str], **variables: str) -> str:
    arguments = [BINARY, command, model, *flags]
    return subprocess.run(arguments, stdout=subprocess.PIPE, text=True, check=True, env=os.environ | variables).stdout


def check(command: str, source: str, copy: str, flags: list[str], most_bytes: float) -> None:
    if run(command, source, flags) != run(command, copy, flags):
        sys.exit(f"{command} {source} differs from the answer for its local copy")
    Counter.answers.clear()
    with ThreadingHTTPServer(("127.0.0.1", 0), Counter) as counter:
        threading.Thread(target=counter.serve_forever, daemon=True).start()
        in_json = run(command, source, [*flags, "--json"], HF_ENDPOINT=f"http://127.0.0.1:{counter.server_port}")
        counter.shutdown()
    if in_json != run(command, copy, [*flags, "--json"]):
        sys.exit(f"{command} {source} --json differs from the answer for its local copy")
    cost = f"{sum(Counter.answers):,} bytes in {len(Counter.answers)} requests; the goal is {most_bytes:,.0f}"
    if not 0 < sum(Counter.answers) <= most_bytes:
        sys.exit(f"{command} {source} takes {cost}")
    print(f"ok: {command} {source} equals its local copy, for {cost}")


def checkpoint() -> tuple[str, str]:
    """The name of a language model, and the folder of its copy. Not every mirror has the first."""
    files = ["config.json", "model.safetensors"]
    try:
        name = "HuggingFaceTB/SmolLM2-135M-Instruct"
        return name, snapshot_download(name, allow_patterns=files)
    except HfHubHTTPError:
        name = "distilbert/distilgpt2"
        return name, snapshot_download(name, allow_patterns=files)


name, folder = checkpoint()
check("fit", f"hf://{name}", folder, ["--memory", "4GiB"], 1 << 20)
graph = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
check("analyze", "hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx", graph, [], 0.03 * Path(graph).stat().st_size)

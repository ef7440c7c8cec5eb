"""Usage: TENSORMETA=BINARY check.py [NAME...]. Checks each reader of model files against the format's own library."""

import importlib
import sys
import tempfile
import warnings
from pathlib import Path

warnings.simplefilter("ignore")
for name in sys.argv[1:] or [
    "gguf_files",
    "triton_configs",
    "triton_completion",
    "kserve_requests",
    "exported",
    "caches",
    "weights",
]:
    with tempfile.TemporaryDirectory() as scratch:
        print(f"ok: {name}: {importlib.import_module(name).check(Path(scratch))}", flush=True)

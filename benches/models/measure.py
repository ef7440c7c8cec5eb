"""Usage: measure.py BINARY [STORE...]. The stores default to a new SQLite file and to memory."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import gguf
import numpy as np

BINARY, *STORES = sys.argv[1:]
# Llama 3's vocabulary, merges and tensors.
TOKENS, MERGES, TENSORS = 128_256, 280_147, 291


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start


def tensormeta(*arguments: object) -> float:
    """The seconds of CPU that it took."""
    with subprocess.Popen([BINARY, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"tensormeta {arguments} failed")
    return usage.ru_utime + usage.ru_stime


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_mib(status: str) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def write_gguf(path: Path, rows: int) -> None:
    """The weights are a hole in the file."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list([f"token{index}" for index in range(TOKENS)])
    writer.add_token_types([1] * TOKENS)
    writer.add_token_merges([f"to ken{index}" for index in range(MERGES)])
    for index in range(TENSORS):
        writer.add_tensor_info(
            f"blk.{index}", [rows, 2304], np.dtype("u1"), rows * 2304, gguf.GGMLQuantizationType.Q4_K
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    os.truncate(path, path.stat().st_size + 32 + TENSORS * rows * 2304)


def measure_gguf(path: Path, rows: int) -> None:
    write_gguf(path, rows)
    ours = statistics.median(tensormeta("inspect", path) for _ in range(9))
    theirs = seconds(lambda: gguf.GGUFReader(path), time.process_time)
    gigabytes = path.stat().st_size / 1e9
    print(
        f"GGUF of {gigabytes:.2f} GB: {ours * 1000:.1f} ms, gguf {theirs:.2f} s, {theirs / ours:.0f} times (goal: 10)"
    )


def write_shards(folder: Path, count: int) -> None:
    """Shards of 100,000 tensors, named as those of a mixture of experts are."""
    folder.mkdir()
    shards = count // 100_000
    for shard in range(shards):
        entries = (
            f'"model.layers.{shard}.mlp.experts.{index}.down_proj.weight":'
            f'{{"dtype":"BF16","shape":[2048,768],"data_offsets":[{index * 3 << 20},{(index + 1) * 3 << 20}]}}'
            for index in range(100_000)
        )
        header = ("{" + ",".join(entries) + "}").encode()
        path = folder / f"model-{shard + 1:05}-of-{shards:05}.safetensors"
        path.write_bytes(len(header).to_bytes(8, "little") + header)
        os.truncate(path, 8 + len(header) + (100_000 * 3 << 20))


def measure_import(store: str, folder: Path) -> float:
    """Meanwhile another caller asks about a stored tensor and stores one, in turn."""
    command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--store", store]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        assert server.stdout
        address = next(found[0] for line in server.stdout if (found := re.findall(r"listening on (\S+)", line)))
        remote, is_done = ["--server", address], threading.Event()
        tensormeta("create", "other", "f32[1]", *remote)
        waits: dict[str, list[float]] = {"describe": [], "create": []}

        def keep_calling(*call: str) -> None:
            while not is_done.wait(0.25):
                waits[call[0]].append(seconds(lambda: tensormeta(*call, *remote)))

        calls = [("describe", "other"), ("create", "other", "f32[1]")]
        callers = [threading.Thread(target=keep_calling, args=call) for call in calls]
        try:
            for caller in callers:
                caller.start()
            start, before = time.perf_counter(), cpu_seconds(server.pid)
            cpu = tensormeta("import", folder, "--name", f"m{folder.name}", *remote) + cpu_seconds(server.pid) - before
            elapsed = time.perf_counter() - start
            peak = peak_mib(Path(f"/proc/{server.pid}/status").read_text())
        finally:
            is_done.set()
            for caller in callers:
                caller.join()
            server.terminate()
    read, write = (max(times, default=0) for times in waits.values())
    print(
        f"{store.partition(':')[0]}, {int(folder.name):,} tensors: {elapsed:.2f} s, {cpu:.2f} s of CPU on both sides, "
        f"server's peak {peak:.0f} MiB (goal: 512), longest read {read:.2f} s, longest write {write:.2f} s"
    )
    return cpu


with tempfile.TemporaryDirectory() as name:
    scratch, counts = Path(name), (100_000, 1_000_000)
    for rows in (2, 8192):
        measure_gguf(scratch / "model.gguf", rows)
    for count in counts:
        write_shards(scratch / str(count), count)
    for store in STORES or [f"sqlite:{scratch}/store.db", "memory"]:
        small, large = (measure_import(store, scratch / str(count)) for count in counts)
        print(f"ten times the tensors cost {large / small:.1f} times as much CPU (goal: 12)")

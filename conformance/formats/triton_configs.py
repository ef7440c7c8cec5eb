"""Compares `inspect` with Triton's own parser of configs, on random ones and on damaged copies of them."""

import importlib.metadata
import random
import re
import runpy
from pathlib import Path
from typing import Any

from command import dtype_of, expect, run, shape_of
from google.protobuf import text_format

# Loaded by its path, since the package around it needs a gRPC client's dependencies.
SCHEMA = importlib.metadata.distribution("tritonclient").locate_file("tritonclient/grpc/model_config_pb2.py")
schema = runpy.run_path(str(SCHEMA))
Ports = list[tuple[str, str, list[int], bool]]


def random_config(rng: random.Random, has_other_fields: bool) -> Any:
    config = schema["ModelConfig"](max_batch_size=rng.choice([0, 1, 8, 1024]))
    for side in (config.input, config.output):
        for index in range(rng.randint(1, 3)):
            dims = [rng.choice([-1, 1, 3, 224]) for _ in range(rng.randint(1, 3))]
            name = rng.choice(["x", "INPUT__", 'é "q" #\\', "a/b:"]) + str(index)
            port = side.add(name=name, data_type=rng.randint(1, 14), dims=dims, is_shape_tensor=rng.random() < 0.2)
            if side is config.input:
                port.optional, port.allow_ragged_batch = rng.random() < 0.3, rng.random() < 0.3
    if has_other_fields:
        for field in config.DESCRIPTOR.fields:
            if field.message_type and not field.is_repeated:
                getattr(config, field.name).SetInParent()
        config.name, config.backend = "model", "python"
        config.input[0].reshape.shape.extend(config.input[0].dims)
        config.parameters["input"].string_value = 'dims: [ 5 ] } "${unfilled}"\n'
        config.instance_group.add(count=2, kind=1, gpus=[0, 1])
        config.model_warmup.add(name="w").inputs["x0"].dims.append(7)
        config.sequence_batching.control_input.add(name="START").control.add(fp32_false_true=[0, -1e-9])
    return config


def expected_ports(config: Any) -> tuple[Ports, int]:
    ports = []
    for port in [*config.input, *config.output]:
        batch = [-1 if config.max_batch_size > 1 else 1] * (config.max_batch_size > 0 and not port.is_shape_tensor)
        dtype = schema["DataType"].Name(port.data_type).removeprefix("TYPE_").lower()
        dtype = dtype.replace("fp", "float").replace("bf", "bfloat")
        ports.append((port.name, dtype, [*batch, *port.dims], getattr(port, "optional", False)))
    return ports, config.max_batch_size


def found_ports(path: Path) -> tuple[Ports, int] | None:
    succeeded, report, _ = run("inspect", path)
    if not succeeded:
        return None
    signature = report["signature"]
    ports = [
        (port["name"], dtype_of(port["spec"]), shape_of(port["spec"]), port.get("isOptional", False))
        for port in [*signature.get("inputs", []), *signature.get("outputs", [])]
    ]
    return ports, sum(int(symbol["max"]) for symbol in signature.get("symbols", []) if symbol["name"] == "batch")


def damaged(text: str, rng: random.Random) -> str:
    tokens = re.findall(r'"(?:\\.|[^"\\])*"|-?\w+|\S', text)
    place = rng.randrange(len(tokens))
    tokens[place : place + rng.randint(0, 1)] = rng.choice([[], [rng.choice(tokens)], [rng.choice(",;:[]{}")]])
    return " ".join(tokens)


def is_servable(config: Any) -> bool:
    """What Triton asks of a config beyond its syntax, as far as damage can break it."""
    sides = (config.input, config.output)
    is_whole = all(port.name and 1 <= port.data_type <= 14 for side in sides for port in side)
    return is_whole and config.max_batch_size >= 0 and all(len({p.name for p in side}) == len(side) for side in sides)


def check(scratch: Path) -> str:
    rng, path, refused = random.Random(1), scratch / "config.pbtxt", 0
    styles = ["as_utf8", "as_one_line", "pointy_brackets", "use_short_repeated_primitives", "force_colon"]
    for index in range(300):
        is_damaged = index >= 75
        config = random_config(rng, has_other_fields=not is_damaged)
        options: dict[str, Any] = {style: rng.random() < 0.5 for style in styles}
        text = text_format.MessageToString(config, **options)
        path.write_text(text := damaged(text, rng) if is_damaged else text)
        try:
            parsed = text_format.Parse(text, schema["ModelConfig"]())
        except text_format.ParseError:
            parsed, refused = None, refused + 1
        expect(text, found_ports(path), expected_ports(parsed) if parsed and is_servable(parsed) else None)
    return f"300 configs, of which both refuse {refused}"

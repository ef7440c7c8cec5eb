"""Checks a running server against recorded PyTorch outcomes: check.py HOST:PORT CASES.jsonl.gz...

Needs grpcio, grpcio-reflection and grpcio-status, but not PyTorch. Exits 1 if a suite falls short.
"""

import gzip
import json
import math
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agreement import Verdict, judge_static
from client import Client, Json
from values import layout, number, ref, truth

# The share of decidable programs that must get an answer rather than "depends" or a refusal by name.
ANSWERED_GOAL = 0.99
INVALID_ARGUMENT, FAILED_PRECONDITION, OUT_OF_RANGE = 3, 9, 11
OP_REASONS = [
    "INVALID_OP_ARGUMENT", "NEGATIVE_SIZE", "DIM_OUT_OF_RANGE", "INDEX_OUT_OF_RANGE", "OVERFLOW", "EXPAND_RANK",
    "EXPAND_SIZE_MISMATCH", "EXPAND_INFERRED_NEW_DIM", "BROADCAST_MISMATCH", "NUMEL_MISMATCH", "VIEW_NEEDS_COPY",
    "OUT_OF_BUFFER",
]  # fmt: skip
MAY_COPY = re.compile(r"\.(?:reshape|flatten|contiguous)\(")


class Wrong(Exception):
    pass


def same(what: str, got: Any, want: Any) -> None:
    if got != want:
        raise Wrong(f"{what}: got {got}, want {want}")


def wire_spec(spec: Json) -> Json:
    """A spec from a response, as a request."""
    return spec | {"dtype": f"DTYPE_{spec['dtype']}", "memory_format": f"MEMORY_FORMAT_{spec['memory_format']}"}


def quantity(found: Json, point: Json) -> int:
    value = found["value"] if "value" in found else number(found["expr"], point)
    if not found.get("lower_bound", value) <= value <= found.get("upper_bound", value):
        raise Wrong(f"{found} is outside its own bounds at {point}")
    return value


def static_layout(spec: Json) -> Json:
    same("sym_ fields of a static tensor", any(spec[key] for key in spec if key.startswith("sym")), False)
    return layout(spec, {})


def static_quantity(found: Json) -> int:
    same("static quantity", found, dict.fromkeys(("value", "lower_bound", "upper_bound"), found.get("value")))
    return found["value"]


def static_value(value: Json) -> Any:
    if "tensor" in value:
        return static_layout(value["tensor"]) | {"aliases": truth(value["aliases_input"])}
    if "integer" in value:
        return static_quantity(value["integer"])
    return truth(value["truth"]) if "truth" in value else value["dtype"].lower()


def succeeded(response: Json) -> Json:
    if "error" in response:
        raise Wrong(f"refused with {response['error']['reason']}: {response['error']['message']}")
    return response


def refused(response: Json, reasons: list[str]) -> Json:
    if "error" not in response:
        raise Wrong(f"accepted, but PyTorch refuses: {response}")
    error = response["error"]
    code = OUT_OF_RANGE if error["reason"] == "OVERFLOW" else INVALID_ARGUMENT
    if error["reason"] not in (reasons or OP_REASONS) or error["code"] != code:
        raise Wrong(f"refused with {error['reason']}, code {error['code']}, want {reasons}: {error['message']}")
    return error


def check_describe(client: Client, case: Json) -> None:
    want, body = case["expect"], {"tensor": ref(case["tensor"])}
    found = succeeded(client.call("Describe", body))
    got = static_layout(found["spec"]) | {key: found[key] for key in ("element_bits", "dim_order")}
    got |= {key: static_quantity(found[key]) for key in ("numel", "nbytes", "storage_nbytes")}
    got |= {key: truth(found[key]) for key in want if key.startswith("is_")}
    for key in want:
        same(key, got[key], want[key])
    same("rank and dynamism", (found["rank"], found["shape_dynamism"]), (len(want["shape"]), "STATIC"))
    same("text read back", client.call("Describe", {"tensor": {"text": found["text"]}}), found)
    same("spec read back", client.call("Describe", {"tensor": {"spec": wire_spec(found["spec"])}}), found)
    same("GetShape", client.call("GetShape", body), {"shape": want["shape"]})
    same("GetStrides", client.call("GetStrides", body), {"strides": want["strides"]})
    dtype = {"dtype": want["dtype"].upper(), "name": want["dtype"], "element_bits": want["element_bits"]}
    same("GetDtype", client.call("GetDtype", body), dtype)
    if want["shape"]:
        same("GetShape of dim -1", client.call("GetShape", body | {"dim": -1}), {"shape": want["shape"][-1:]})
    else:
        refused(client.call("GetShape", body | {"dim": 0}), ["DIM_OUT_OF_RANGE"])
        same("legacy scalar", client.call("GetStrides", body | {"legacy_no_scalars": True}), {"strides": [1]})
    same("Query", client.call("Query", {"questions": [{"describe": body}]}), {"answers": [{"describe": found}]})
    same("buffer", found["spec"].get("buffer_nbytes"), case["tensor"].get("buffer", want["storage_nbytes"]))
    same("GetNbytes", client.call("GetNbytes", body), {key: found[key] for key in ("nbytes", "storage_nbytes")})


def check_expand(client: Client, case: Json) -> None:
    shape, target = case["tensor"]["shape"], case["target"]
    response = client.call("ValidateExpand", {"tensor": ref(case["tensor"]), "shape": target})
    if "values" in case:
        same("result", layout(succeeded(response)["spec"], {}) | {"aliases": True}, case["values"][0])
        if "buffer" in case["tensor"]:
            same("buffer", response["spec"].get("buffer_nbytes"), case["tensor"]["buffer"])
        return
    error = refused(response, case["error"]["reasons"])
    same("op", error["op"], "expand")
    same("shapes", (error["shape"], error["target_shape"]), (list(map(str, shape)), list(map(str, target))))
    if str(shape) not in error["message"] or str(target) not in error["message"]:
        raise Wrong(f"the message lacks {shape} or {target}: {error['message']}")
    if "dim" in case["error"]:
        dim = case["error"]["dim"]
        same("dim", error.get("dim"), dim)
        if error["reason"] == "EXPAND_SIZE_MISMATCH":
            same("sizes", (error["expected"], error["actual"]), (str(shape[dim - len(target)]), str(target[dim])))


def check_program(client: Client, case: Json) -> None:
    inputs = {name: ref(spec) for name, spec in case["inputs"].items()}
    response = client.call("Evaluate", {"program": case["program"], "inputs": inputs})
    if "values" in case:
        got = [static_value(value) for value in succeeded(response)["values"]]
        same("values", json.dumps(got), json.dumps(case["values"]))
    else:
        error = refused(response, case["error"]["reasons"])
        same("line and a column", (error["line"], error["column"] > 0), (case["error"]["line"], True))
        if error["reason"].startswith("EXPAND_") and not (error["shape"] or error["target_shape"]):
            raise Wrong(f"an expand error without its shapes: {error}")


def check_value_at(point: Json, value: Json, want: Any, copies: int) -> None:
    if "integer" in value:
        same(f"integer at {point}", quantity(value["integer"], point), want)
    elif "truth" in value:
        if truth(value["truth"]) is not None:
            same(f"truth at {point}", truth(value["truth"]), want)
    else:
        got, aliases = layout(value["tensor"], point), truth(value["aliases_input"])
        same(f"dtype and shape at {point}", (got["dtype"], got["shape"]), (want["dtype"], want["shape"]))
        if aliases is not None:
            same(f"aliasing at {point}", aliases, want["aliases"])
        # Only the elements addressed count: not the stride of a size-1 dimension, nor an empty view's.
        # After two possible copies, `aliases` no longer tells whether PyTorch took the second.
        exempt = (aliases is None and want["aliases"]) or (not aliases and copies > 1)
        if math.prod(want["shape"]) and not exempt:
            moving = [dim for dim, size in enumerate(want["shape"]) if size > 1]
            same(f"strides at {point}", [got["strides"][d] for d in moving], [want["strides"][d] for d in moving])
            same(f"offset at {point}", got["offset"], want["offset"])


def in_range(value: int, low: int, high: int | None) -> bool:
    return low <= value and (high is None or value <= high)


def evaluate_symbolic(client: Client, case: Json, ranges: Json) -> Json:
    """Evaluates over the given ranges, and checks that whatever the server claims is true."""
    symbols = [{"name": n, "min": low} | ({} if high is None else {"max": high}) for n, (low, high) in ranges.items()]
    inputs = {name: ref(spec, symbols) for name, spec in case["inputs"].items()}
    response = client.call("Evaluate", {"program": case["program"], "inputs": inputs, "symbols": symbols})
    error = response.get("error")
    if not error:
        for point, want in case["table"]:
            if want is None:
                raise Wrong(f"accepted, but PyTorch refuses at {point}")
            same(f"number of values at {point}", len(response["values"]), len(want))
            for value, wanted in zip(response["values"], want, strict=True):
                check_value_at(point, value, wanted, len(MAY_COPY.findall(case["program"])))
    elif error["reason"] == "DEPENDS_ON_SYMBOLS":
        same("code and a condition", (error["code"], bool(error["condition"])), (FAILED_PRECONDITION, True))
        for key, want in (("holds_at", True), ("fails_at", False)):
            if error[key]:
                same(f"{error['condition']} at {error[key]}", bool(number(error["condition"], error[key])), want)
                if not all(in_range(value, *ranges[name]) for name, value in error[key].items()):
                    raise Wrong(f"{key} {error[key]} is out of range")
    else:
        refused(response, [])
        for point, want in case["table"]:
            if want is not None:
                raise Wrong(f"refused outright with {error['reason']}, but PyTorch accepts at {point}")
    return response


def hedged(response: Json, case: Json) -> bool:
    """Whether it says DEPENDS of a constant truth, or of a view, whose strides then go unchecked."""
    for value, *wanted in zip(response["values"], *(values for _, values in case["table"]), strict=True):
        if value.get("truth") == "DEPENDS" and len(set(wanted)) == 1:
            return True
        if "tensor" in value and value["aliases_input"] == "DEPENDS" and all(w["aliases"] for w in wanted):
            return True
    return False


def check_symbolic(client: Client, case: Json) -> bool | None:
    """For a program that is always valid with one rank, or one op that never is: was it answered?"""
    earlier = case["program"].rpartition("\n")[0]
    if not MAY_COPY.search(earlier):  # Over wider ranges a view may become a copy that later lines build on.
        evaluate_symbolic(client, case, {name: [low, None] for name, (low, _) in case["symbols"].items()})
    response = evaluate_symbolic(client, case, case["symbols"])
    outcomes = [values for _, values in case["table"]]
    if all(values is None for values in outcomes) and not earlier:
        return response["error"]["reason"] != "DEPENDS_ON_SYMBOLS"
    if None in outcomes or ".squeeze(" in earlier:  # The rank may vary midway.
        return None
    ranks = {tuple(len(v["shape"]) if isinstance(v, dict) else 0 for v in values) for values in outcomes}
    return "error" not in response and not hedged(response, case) if len(ranks) == 1 else None


def check_idiom(client: Client, case: Json) -> None:
    response = evaluate_symbolic(client, case, case["symbols"])
    if case["verdict"] == "always":
        same("a needless DEPENDS", hedged(succeeded(response), case), False)
    elif case["verdict"] == "never":
        refused(response, [])
    elif not (response["error"]["holds_at"] and response["error"]["fails_at"]):
        raise Wrong(f"no example on each side of {response['error']['condition']}")
    else:
        condition = response["error"]["condition"]
        for point, want in case["table"]:
            same(f"{condition} at {point}", bool(number(condition, point)), want is not None)


def check_compute(client: Client, case: Json) -> bool:
    """Does it agree? Only a wrong shape, dtype or value is a fault."""
    verdict, note = judge_static(client, case)
    if verdict == Verdict.WRONG:
        raise Wrong(f"{verdict}: {note}")
    return verdict == Verdict.AGREES or (verdict == Verdict.OPEN and "values" not in case)


def checker(suite: str, case: Json) -> Callable[[Client, Json], bool | None]:
    if suite in ("compute", "layers", "pasted"):
        return check_compute
    by_key = {"verdict": check_idiom, "table": check_symbolic, "program": check_program, "target": check_expand}
    return next((check for key, check in by_key.items() if key in case), check_describe)


def check_suite(client: Client, path: Path) -> tuple[bool, str]:
    with gzip.open(path) as lines:
        cases = [json.loads(line) for line in lines]
    suite, wrong, answered = path.name.partition(".")[0], 0, []
    for case in cases:
        try:
            answered.append(checker(suite, case)(client, case))
        except (Wrong, NameError, SyntaxError, ZeroDivisionError, TypeError, ValueError) as fault:
            wrong += 1
            if wrong <= 5:
                print(json.dumps({k: v for k, v in case.items() if k != "table"}), f"\n    {fault}")
    summary = f"{suite} {len(cases) - wrong}/{len(cases)}"
    scored = [a for a in answered if a is not None]
    if scored:
        summary += f" sound, {sum(scored)}/{len(scored)} answered"
    return bool(cases) and not wrong and sum(scored) >= ANSWERED_GOAL * len(scored), summary


if __name__ == "__main__":
    server = Client(sys.argv[1])
    results = [check_suite(server, Path(path)) for path in sys.argv[2:]]
    print("; ".join(summary for _, summary in results))
    sys.exit(not (results and all(ok for ok, _ in results)))

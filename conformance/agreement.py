"""Compares the server with what PyTorch did on one call of compute ops, statically and with every size a symbol.

A case has "program", "inputs", and "values" or, where PyTorch failed, "why".
"""

import math
import re
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from client import Client, Json
from values import layout, number, ref, truth

ANONYMOUS = re.compile(r"\b_\d+\b")
# How far past its length a piece that is cut by data may end.
MOST_SKIPPED = 64
# With these the server claims nothing about what PyTorch does.
OPEN_REASONS = {"UNKNOWN_NAME", "SYNTAX", "DYNAMIC_SIZE_ACCESS", "DEPENDS_ON_SYMBOLS", "LIMIT_EXCEEDED"}


class Verdict(StrEnum):
    AGREES = "agrees"
    # Refused by name, or under an assumption that is false.
    OPEN = "open"
    # The shapes and dtypes are right.
    LAYOUT = "other strides or aliasing"
    VALIDITY = "other validity"
    WRONG = "wrong shape or dtype"


class Judgement(NamedTuple):
    verdict: Verdict
    note: str = ""


def with_data_sizes(point: Json, values: list[Json], wanted: list[Any]) -> Json:
    """The point, with values in range for the sizes that depend on data: those that give PyTorch's shape, if any do."""
    point = dict(point)
    for value, want in zip(values, wanted, strict=False):
        spec = value.get("tensor", {"symbols": []})
        for symbol in (symbol for symbol in spec["symbols"] if symbol["name"] not in point):
            name, least = symbol["name"], symbol.get("min", 0)
            point[name] = least
            for expression, size in zip(spec["sym_shape"], want["shape"], strict=False):
                if name in (used := set(ANONYMOUS.findall(expression))) and used <= point.keys():
                    options = range(least, min(size + MOST_SKIPPED, symbol.get("max", size)) + 1)
                    point[name] = next((n for n in options if number(expression, point | {name: n}) == size), least)
    return point


def compare(value: Json, want: Any, point: Json) -> Verdict:
    if not isinstance(want, dict):
        if "integer" in value:
            got = value["integer"]["value"] if "value" in value["integer"] else number(value["integer"]["expr"], point)
        elif "truth" in value:
            got = truth(value["truth"])
            if got is None:
                return Verdict.OPEN
        else:
            got = value["dtype"].lower() if "dtype" in value else value.get("real", value.get("tensor"))
        return Verdict.AGREES if got == want else Verdict.WRONG
    got = layout(value["tensor"], point) if "tensor" in value else {}
    if (got.get("dtype"), got.get("shape")) != (want["dtype"], want["shape"]):
        return Verdict.WRONG
    moving = [dim for dim, size in enumerate(want["shape"]) if size > 1]
    aliases = truth(value["aliases_input"])
    # Where a possible copy turns out to be a view, the answer has the copy's layout.
    is_exempt = 0 in want["shape"] or (aliases is None and want["aliases"])
    is_placed = is_exempt or all(got["strides"][dim] == want["strides"][dim] for dim in moving)
    return Verdict.AGREES if is_placed and aliases in (None, want["aliases"]) else Verdict.LAYOUT


def judge(response: Json, case: Json, point: Json) -> Judgement:
    wanted = case.get("values")
    if error := response.get("error"):
        if error["reason"] in OPEN_REASONS or error.get("is_unsupported"):
            return Judgement(Verdict.OPEN, error["message"])
        is_sound = wanted is None and error["reason"] not in ("INTERNAL", "NO_DETAILS", "INCONSISTENT_DETAILS")
        return Judgement(Verdict.AGREES if is_sound else Verdict.VALIDITY, error["message"])
    point = with_data_sizes(point, response["values"], wanted or [])
    for finding in response["findings"]:
        if not set(ANONYMOUS.findall(finding["condition"])) <= point.keys():
            return Judgement(Verdict.OPEN, f"rests on data: {finding['condition']}")
        if not number(finding["condition"], point):
            if not finding["is_required"]:
                return Judgement(Verdict.OPEN, f"assumes {finding['condition']}")
            return Judgement(Verdict.AGREES if wanted is None else Verdict.VALIDITY, f"needs {finding['condition']}")
    if wanted is None:
        return Judgement(Verdict.VALIDITY, f"accepted, but PyTorch says: {case['why']}")
    values = response["values"] or [{}] * (wanted == [None])
    if len(values) != len(wanted):
        return Judgement(Verdict.WRONG, f"{len(values)} values for {len(wanted)}")
    verdicts = [compare(value, want, point) for value, want in zip(values, wanted, strict=True)]
    worst = max(verdicts, key=list(Verdict).index, default=Verdict.AGREES)
    if worst == Verdict.AGREES:
        return Judgement(worst)
    value, want = values[verdicts.index(worst)], wanted[verdicts.index(worst)]
    got = layout(value["tensor"], point) | {"aliases": value["aliases_input"]} if "tensor" in value else value
    return Judgement(worst, f"got {got}, want {want}")


def judge_static(client: Client, case: Json) -> Judgement:
    inputs = {name: ref(spec) for name, spec in case["inputs"].items()}
    return judge(client.call("Evaluate", {"program": case["program"], "inputs": inputs}), case, {})


def dense_order(spec: Json) -> list[int] | None:
    """The order of the dimensions in memory, unless the tensor has gaps or repeats."""
    order = list(range(len(spec["shape"])))
    if "strides" not in spec:
        return order
    order.sort(key=lambda dim: -spec["strides"][dim])
    step = 1
    for dim in reversed(order):
        if spec["strides"][dim] != step:
            return None
        step *= max(spec["shape"][dim], 1)
    return order


def judge_symbolic(client: Client, case: Json) -> Judgement:
    """Gives each size a symbol from 0 up, and reads the findings at the case's sizes.

    If the case names "arguments", only those get symbols, as a person gives them: one for all equal sizes above 1.
    """
    inputs: Json = {}
    point: Json = {}
    for name, spec in case["inputs"].items():
        if name not in case.get("arguments", [name]):
            inputs[name] = ref(spec)
            continue
        if "arguments" in case:
            point |= {f"n{size}": size for size in spec["shape"] if size > 1}
            sizes = [f"n{size}" if size > 1 else str(size) for size in spec["shape"]]
        else:
            own = {f"s{len(point) + dim}": size for dim, size in enumerate(spec["shape"])}
            point |= own
            sizes = [f"{symbol}>=0" for symbol in own]
        order = dense_order(spec)
        options = f"strides={spec['strides']}" if order is None else f"dim_order={order}"
        options = "" if order is not None and order == sorted(order) else f"({options})"
        if "as_strided" in case["program"] and order == sorted(order or []) and "buffer" in spec:
            # It alone reaches outside its tensor, so the rest of the buffer is kept.
            width = int(re.sub(r"\D", "", spec["dtype"]) or 8) // 8
            spare = spec["buffer"] - width * math.prod(spec["shape"])
            options = f"(offset={spec['offset']}, buffer={'*'.join([str(width), *own])} + {spare})"
        inputs[name] = {"text": f"{spec['dtype']}[{', '.join(sizes)}]{options}"}
    response = client.call("Evaluate", {"program": case["program"], "inputs": inputs, "find_conditions": True})
    return judge(response, case, point)


def name_of(case: Json) -> str:
    if "name" in case:
        return case["name"]
    inputs = [
        f"{name} = {spec['dtype']}{spec['shape']}(strides={spec.get('strides', [])})"
        for name, spec in case["inputs"].items()
    ]
    return f"{case['program']} on {', '.join(inputs)}" if inputs else case["program"]


def differs_as_listed(list_name: str, cases: list[Json], runs: dict[str, list[Judgement]], is_whole: bool) -> bool:
    """Whether the cases with other validity, strides or aliasing are those of a list in this folder.

    `runs` has the judgements for each kind of sizes. Unless the cases are the whole set, the list may name others too.
    """
    path = Path(__file__).with_name(list_name)
    listed = {line for line in path.read_text().splitlines() if line and not line.startswith("#")}
    found = {
        f"{name_of(case)}: {verdict}, {kind}"
        for kind, judgements in runs.items()
        for case, (verdict, _) in zip(cases, judgements, strict=True)
        if verdict in (Verdict.LAYOUT, Verdict.VALIDITY)
    }
    if not is_whole:
        names = {name_of(case) for case in cases}
        listed = {line for line in listed if line.rpartition(": ")[0] in names}
    for line in sorted(found - listed):
        print(f"not listed in {list_name}: {line}")
    for line in sorted(listed - found):
        print(f"listed in {list_name}, but no longer differs: {line}")
    return found == listed


def report(title: str, cases: list[Json], judgements: list[Judgement], shown: int = 5) -> dict[Verdict, float]:
    """Prints how many cases have each verdict, with some that do not agree, and gives the shares."""
    groups: dict[Verdict, list[str]] = {verdict: [] for verdict in Verdict}
    for case, (verdict, note) in zip(cases, judgements, strict=True):
        groups[verdict].append(f"{name_of(case)}\n        {note}")
    print(f"{title}, {len(cases)} cases:")
    for verdict, notes in groups.items():
        print(f"  {verdict}: {len(notes)} ({len(notes) / len(cases):.2%})")
        if verdict != Verdict.AGREES:
            print("".join(f"    {note}\n" for note in notes[:shown]), end="")
    return {verdict: len(notes) / len(cases) for verdict, notes in groups.items()}

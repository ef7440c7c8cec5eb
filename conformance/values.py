"""Between the recorded cases' terms and the contract's."""

from typing import Any

from client import Json


def number(expr: int | str, point: Json) -> Any:
    return eval(expr, {"__builtins__": {}, "min": min, "max": max}, point) if isinstance(expr, str) else expr


def ref(spec: Json, symbols: list[Json] | None = None) -> Json:
    wire: Json = {"dtype": f"DTYPE_{spec['dtype'].upper()}"}
    if any(isinstance(size, str) for size in spec["shape"]):
        return {"spec": wire | {"sym_shape": list(map(str, spec["shape"])), "symbols": symbols}}
    wire |= {"shape": spec["shape"], "strides": spec.get("strides", []), "storage_offset": spec.get("offset", 0)}
    if "dim_order" in spec:
        wire["dim_order"] = spec["dim_order"]
    if "memory_format" in spec:
        wire["memory_format"] = f"MEMORY_FORMAT_{spec['memory_format'].upper()}"
    return {"spec": wire | ({"buffer_nbytes": spec["buffer"]} if "buffer" in spec else {})}


def layout(spec: Json, point: Json) -> Json:
    return {
        "dtype": spec["dtype"].lower(),
        "shape": [number(e, point) for e in spec["sym_shape"] or spec["shape"]],
        "strides": [number(e, point) for e in spec["sym_strides"] or spec["strides"]],
        "offset": number(spec["sym_storage_offset"] or spec["storage_offset"], point),
    }


def truth(found: str) -> bool | None:
    return {"ALWAYS": True, "NEVER": False}.get(found)

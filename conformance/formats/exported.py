"""Compares `check` on a .pt2 with the module that PyTorch loads from it: what runs, the outputs, and the peak."""

import random
from pathlib import Path
from typing import Any

import torch
import transformers
from command import answer, dtype_of, expect, run, shape_of, tensors_of
from modules import Case, cases
from torch.utils import _pytree as pytree

REQUESTS = 12


def tensors_in(values: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def described(tensor: torch.Tensor) -> tuple[str, list[int]]:
    return str(tensor.dtype).removeprefix("torch."), list(tensor.shape)


def real_peak(module: Any, inputs: Any) -> int:
    """Runs the graph, and adds up the storages that are live at each node."""
    interpreter = torch.fx.Interpreter(module, garbage_collect_values=False)
    interpreter.run(*pytree.tree_leaves(inputs), enable_io_processing=False)
    nodes = list(module.graph.nodes)
    spans: dict[int, list[int]] = {}
    for step, node in enumerate(nodes):
        for tensor in tensors_in([interpreter.env[node], [interpreter.env[read] for read in node.all_input_nodes]]):
            storage = tensor.untyped_storage()
            span = spans.setdefault(storage.data_ptr(), [step, step, 0 if node.op == "get_attr" else storage.nbytes()])
            span[1] = len(nodes) if node.op == "placeholder" else max(span[1], step)
    return max(sum(size for first, last, size in spans.values() if first <= step <= last) for step in range(len(nodes)))


def random_inputs(case: Case, rng: random.Random) -> Any:
    """Sizes that were equal mostly stay so, and many keep their value or a multiple of it."""
    chosen: dict[int, int] = {}
    factor = rng.choice([None, None, 1, 2, 3])

    def size(traced: int) -> int:
        if traced not in chosen or rng.random() < 0.05:
            chosen[traced] = rng.choice([traced] * 4 + [1, 2, 3, 4 * rng.randint(1, 7), rng.randint(1, 26)])
        return traced * factor if factor and rng.random() < 0.7 else chosen[traced]

    def resized(tensor: torch.Tensor) -> torch.Tensor:
        return torch.randint(0, 3, [size(traced) for traced in tensor.shape]).to(tensor.dtype)

    return pytree.tree_map_only(torch.Tensor, resized, (case.args, case.kwargs))


def edge_inputs(case: Case) -> list[Any]:
    """For a matrix, each size at 1, which tracing never sees, and a length past any table of positions."""
    if len(case.args) > 1 or not isinstance(case.args[0], torch.Tensor) or case.args[0].dim() != 2:
        return []
    return [((case.args[0].new_ones(shape),), {}) for shape in [(1, 6), (4, 1), (4, 24), (4, 25)]]


def check_request(case: Case, path: Path, program: Any, module: Any, inputs: Any) -> bool:
    names = [spec.arg.name for spec in program.graph_signature.input_specs if spec.kind.name == "USER_INPUT"]
    leaves = zip(names, pytree.tree_leaves(inputs), strict=True)
    request = ["{}={}{}".format(name, *described(leaf)) for name, leaf in leaves if isinstance(leaf, torch.Tensor)]
    try:
        outputs = tensors_in(module(*inputs[0], **inputs[1]))
    except (AssertionError, RuntimeError, IndexError, ZeroDivisionError):
        outputs = None
    accepted, checked, errors = run("check", path, *request)
    what = f"{path.name} with {request}"
    expect(f"{what} is accepted {errors}", accepted, outputs is not None)
    if outputs is None:
        return False
    # Where a size is 1, an op may give a view that otherwise copies.
    is_general = all(1 not in tensor.shape for tensor in tensors_in(inputs))
    if "unchecked" in checked:
        expect(f"{what} is left open", (case.has_assumptions, is_general, "outputs" in checked), (True, False, False))
        return True
    peak, bound = real_peak(module, inputs), int(checked["peakNbytes"]["upperBound"])
    has_subgraphs = any("higher_order" in type(node.target).__module__ for node in module.graph.nodes)
    if case.depends_on_data:
        output_bound = int(checked["outputNbytes"]["upperBound"])
        expect(f"{what} bounds its outputs", output_bound >= sum(output.nbytes for output in outputs), True)
    else:
        found = [(dtype_of(output["spec"]), shape_of(output["spec"])) for output in checked["outputs"]]
        expect(f"the outputs of {what}", found, [described(output) for output in outputs])
    if is_general and not has_subgraphs and not case.depends_on_data:
        expect(f"the peak of {what}", bound, peak)
    expect(f"the peak of {what}, {bound}, covers {peak}", bound >= peak, True)
    return True


def check(scratch: Path) -> str:
    rng, accepted, count = random.Random(1), 0, 0
    torch.manual_seed(1)
    transformers.logging.set_verbosity_error()
    for name, case in cases().items():
        program = torch.export.export(case.module.eval(), case.args, case.kwargs, dynamic_shapes=case.dynamic)
        path = scratch / f"{name}.pt2"
        torch.export.save(program.run_decompositions() if case.is_decomposed else program, path)
        program = torch.export.load(path)
        weights = program.state_dict | program.constants
        expect(f"{name}'s weights", tensors_of(path), {key: (*described(w), w.nbytes) for key, w in weights.items()})
        storages = (weight.untyped_storage() for weight in weights.values())
        distinct = {(storage.data_ptr(), storage.nbytes()) for storage in storages}
        fitted = answer("fit", path, "--memory", "1TiB")
        expect(f"{name}'s bytes of weights", fitted["weights"], sum(size for _, size in distinct))

        module = program.module()
        requests = [(case.args, case.kwargs), *edge_inputs(case), *(random_inputs(case, rng) for _ in range(REQUESTS))]
        with torch.no_grad():
            accepted += sum(check_request(case, path, program, module, inputs) for inputs in requests)
        count += len(requests)
    expect("a quarter of the requests run, and a quarter fail", count // 4 < accepted < 3 * count // 4, True)
    return f"{count} requests to {len(cases())} programs, of which {accepted} run"

import inspect
import pickle

import grpc
import pytest
import tensormeta
from tensormeta import DynamicDim, Quantity, Range
from tensormeta.v1.tensor_pb2 import TensorRef
from tensormeta.v1.tensor_service_pb2 import (
    DescribeRequest,
    GetShapeRequest,
    QueryRequest,
    Question,
)


def test_a_missing_bound_is_none(client):
    described = client.describe("f32[n, 4]")
    assert (described.dtype, described.shape, described.strides) == ("float32", ("n", 4), (4, 1))
    assert described.nbytes == Quantity(value=None, expr="16*n", lower_bound=16, upper_bound=None)
    assert described.symbols == {"n": Range(1, None)}
    assert client.describe("f32[0]").nbytes == Quantity(0, None, 0, 0)
    assert client.describe("string[2]").nbytes is None


def test_what_depends_on_symbols_is_none(client):
    assert client.describe("f32[a, b].t()").is_contiguous is None
    assert client.describe("f32[a, b].t()", bindings={"a": 2, "b": 3}).is_contiguous is False


def test_a_result_and_a_stored_name_are_tensors(client):
    view = client.expand("f32[3, 1]", ["n", -1, 4], symbols={"n": (None, 8)})
    assert (view.shape, view.strides) == (("n", 3, 4), (0, 1, 0))
    assert client.describe(view).numel.upper_bound == 96
    created = client.create("column", "f32[n, 1]", bindings={"n": 3})
    assert (created.name, created.shape) == ("column", (3, 1))
    assert client.expand("column", (3, 4)).strides == client.expand(created, (3, 4)).strides == (1, 0)
    assert client.describe(client.create("", view).name).shape == view.shape


def test_an_error_has_the_fields_of_its_detail(client):
    with pytest.raises(tensormeta.Error) as raised:
        client.expand("f32[3, 1]", (4, 4))
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert (error.reason, error.code) == ("EXPAND_SIZE_MISMATCH", grpc.StatusCode.INVALID_ARGUMENT)
        assert (error.shape, error.target_shape, error.dim) == ((3, 1), (4, 4), 0)
        assert (error.expected, error.actual, error.line, error.condition) == ("3", "4", None, None)


def test_a_stubs_error_can_be_decoded(client):
    with pytest.raises(grpc.RpcError) as raised:
        client.tensors.GetShape(GetShapeRequest(tensor=TensorRef(text="i64[n, 2]")))
    error = tensormeta.Error.from_rpc_error(raised.value)
    assert (error.reason, error.dynamic_dims) == ("DYNAMIC_SIZE_ACCESS", (DynamicDim(0, "n", 1, None),))


def test_programs(client):
    program, inputs = "x.view(s // 4, 4)", {"x": "f32[s]"}
    with pytest.raises(tensormeta.Error) as raised:
        client.evaluate(program, inputs)
    assert (raised.value.reason, raised.value.condition) == ("DEPENDS_ON_SYMBOLS", "s % 4 == 0")
    assert client.evaluate(program, inputs, constraints="s % 4 == 0").value.shape == ("s // 4", 4)
    found = client.evaluate(program, inputs, find_conditions=True, trace=True)
    assert [(finding.condition, finding.is_required) for finding in found.findings] == [("s % 4 == 0", True)]
    assert [(step.op, step.copies) for step in found.steps] == [("view", False)]
    values = client.evaluate("x.dim(), x.numel(), x.dtype, x.numel() > 0, x.numel() > 1, 0.5", inputs).value
    assert values == (1, Quantity(None, "s", 1, None), "float32", True, None, 0.5)
    assert (client.evaluate("2").value, client.evaluate("(2,)").value) == (2, (2,))


def test_bindings_are_any_constant(client):
    bindings = {"n": 3, "mask": None, "flag": True, "scale": 0.5, "low": float("-inf"), "kernel": (2,)}
    result = client.evaluate("n, mask is None, flag, scale, low, kernel[0]", bindings=bindings)
    assert result.values == (3, True, True, 0.5, float("-inf"), 2)
    layer = client.evaluate("proj(x)", {"x": "f32[b, 4]"}, bindings={"proj": "nn.Linear(4, 8)"})
    assert layer.value.shape == ("b", 8)


def test_an_answer_may_pass_grpcs_default_limit(client):
    shape = ", ".join(["a_long_name" * 5] * 8)
    question = Question(describe=DescribeRequest(tensor=TensorRef(text=f"f32[{shape}]")))
    answered = client.tensors.Query(QueryRequest(questions=[question] * 2500)).ByteSize()
    assert answered > 4 << 20


def test_the_twins_have_the_same_methods():
    names = [name for name in vars(tensormeta.Client) if not name.startswith("_")]
    assert len(names) > 6
    for name in names:
        blocking, awaitable = getattr(tensormeta.Client, name), getattr(tensormeta.AsyncClient, name)
        assert inspect.iscoroutinefunction(awaitable)
        assert inspect.signature(blocking).parameters == inspect.signature(awaitable).parameters

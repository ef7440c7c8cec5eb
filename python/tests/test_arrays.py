"""These alone need NumPy and torch."""

import numpy as np
import pytest
import tensormeta
import torch
from conftest import REPOSITORY
from tensormeta.v1.signature_service_pb2 import Port, PutSignatureRequest, Signature
from torch._subclasses import FakeTensorMode


@pytest.mark.parametrize(
    "ids",
    [
        np.zeros((2, 7), np.int64),
        np.zeros((2, 7), ">i8"),
        torch.zeros(7, 2, dtype=torch.long).t(),
        torch.empty(2, 7, dtype=torch.long, device="meta"),
        torch.Size([2, 7]),
        [np.int32(2), 7],
    ],
)
def test_check_takes_arrays_and_shapes(client, ids):
    assert sorted(client.check("bert", {"input_ids": ids, "attention_mask": ids}).bindings.values()) == [2, 7]


def test_no_data_is_sent(client):
    ids = np.broadcast_to(np.int64(0), (2**20, 512))
    checked = client.check("bert", {"input_ids": ids, "attention_mask": ids}, check_values=False)
    assert checked.input_nbytes.value == 2**33


@pytest.mark.parametrize("module", [np, torch])
def test_values_are_read_unless_told_not_to(client, module):
    inputs = {"input_ids": module.asarray([[1, 10**6]]), "attention_mask": module.asarray([[1, 1]])}
    assert "input_ids" in client.check("bert", inputs, check_values=False).unchecked_values
    with pytest.raises(tensormeta.Error) as raised:
        client.check("bert", inputs)
    assert [violation.subject for violation in raised.value.violations] == ["input_ids"]


@pytest.mark.parametrize(
    ("array", "dtype", "strides", "offset"),
    [
        (torch.zeros(4, 6, dtype=torch.bfloat16)[1:, ::2].t(), "bfloat16", (2, 6), 6),
        (torch.tensor(True), "bool", (), 0),
        (np.zeros((4, 6), np.float16, order="F"), "float16", (1, 4), 0),
        (np.float32(1), "float32", (), 0),
        (np.array(["a", "bc"]), "string", (1,), 0),
        (np.array(["a", "bc"], object), "string", (1,), 0),
    ],
)
def test_describe_takes_an_arrays_layout(client, array, dtype, strides, offset):
    described = client.describe(array)
    assert (described.dtype, described.shape) == (dtype, tuple(array.shape))
    assert (described.strides, described.storage_offset) == (strides, offset)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.uint32, torch.uint64])
def test_values_of_every_unsigned_type_are_read(client, dtype):
    signature = Signature(inputs=[Port(name="x", text=f"{dtype}[n]", max_value=9)])
    client.signatures.PutSignature(PutSignatureRequest(name="unsigned", signature=signature))
    assert client.check("unsigned", {"x": torch.tensor([0, 9], dtype=dtype)})
    with pytest.raises(tensormeta.Error):
        client.check("unsigned", {"x": torch.tensor([0, 10], dtype=dtype)})


@pytest.fixture(scope="module")
def check_x(client):
    """Checks an input of any dtype and shape, whose elements must be 0."""
    signature = Signature(inputs=[Port(name="x", unranked=0, min_value=0, max_value=0)])
    client.signatures.PutSignature(PutSignatureRequest(name="zeros", signature=signature))
    return lambda given: client.check("zeros", {"x": given})


@pytest.mark.parametrize(
    "given",
    [
        np.array([False, True]),
        torch.tensor([False, True]),
        np.array([0, 2**64 - 1], np.uint64),
        np.int8(-1),
        np.ma.array([0, 5], mask=[False, True]),
        [[np.int64(0)], [True]],
    ],
)
def test_every_kind_of_integer_is_read(check_x, given):
    with pytest.raises(tensormeta.Error, match="holds the value"):
        check_x(given)


@pytest.mark.parametrize("given", [np.zeros((0, 3), np.int64), torch.zeros(2, 0, dtype=torch.int32), [[], []]])
def test_an_empty_array_has_no_values_to_check(check_x, given):
    assert check_x(given).unchecked_values == ()


def test_a_tensor_with_no_data_gives_only_its_shape(check_x):
    ones = torch.ones(2, dtype=torch.long)
    for given in [ones.to("meta"), ones.to_sparse(), FakeTensorMode().from_tensor(ones)]:
        assert check_x(given).unchecked_values == ("x",)


def test_an_array_that_cannot_be_read_says_why(client):
    with pytest.raises(ValueError, match="no strides"):
        client.describe(torch.ones(2).to_sparse())
    with pytest.raises(ValueError, match="negative"):
        client.describe(np.ones(3)[::-1])


@pytest.mark.parametrize("dtype", [np.float16, np.dtype("float16"), torch.float16])
def test_fit_takes_a_librarys_dtype(dtype):
    checkpoint = REPOSITORY / "tests/fixtures/weights/tied_twice"
    assert tensormeta.fit(checkpoint, "8GiB", dtype=dtype) == tensormeta.fit(checkpoint, "8GiB", dtype="f16")

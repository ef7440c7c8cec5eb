import copy
import json
import math
import operator
import pickle
import random
from fractions import Fraction

import pytest
from tensormeta import DynamicSizeError, Expr, Quantity

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
EXACT = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
OPERATORS = [*COMPARISONS, *EXACT, operator.truediv, divmod, operator.pow]
CONVERSIONS = [int, float, bool, operator.index, operator.neg, abs, round, math.ceil, range, "{:,}".format]


@pytest.mark.parametrize(("text", "number"), [("f32[3, 1]", 12), ("f32[0]", 0), ("u8[2**62 + 1]", 2**62 + 1)])
def test_a_known_quantity_converts_as_its_number(client, text, number):
    nbytes = client.describe(text).nbytes
    for convert in [*CONVERSIONS, str, hash, "{}".format]:
        assert convert(nbytes) == convert(number), convert
    assert nbytes == nbytes.value == number and sum([nbytes, nbytes]) == 2 * number


@pytest.mark.parametrize("other", [12, 5, 2.5, Fraction(1, 2), Quantity(5, None, 5, 5), Quantity(12, None, 12, 12)])
def test_a_known_quantity_computes_as_its_number(client, other):
    nbytes = client.describe("f32[3, 1]").nbytes
    plain = other.value if isinstance(other, Quantity) else other
    for operation in OPERATORS:
        assert operation(nbytes, other) == operation(12, plain), operation
        assert operation(other, nbytes) == operation(plain, 12), operation


@pytest.mark.parametrize("unknown", [Quantity(None, "16*n", 16, 400), Quantity(None, None, 16, None)])
def test_an_unknown_quantity_raises(unknown):
    for convert in CONVERSIONS:
        with pytest.raises(DynamicSizeError, match="upper_bound"):
            convert(unknown)
    for operation in OPERATORS:
        for operands in [(unknown, 1000), (1000, unknown), (unknown, 0.5)]:
            with pytest.raises(DynamicSizeError):
                operation(*operands)
    assert f"{unknown}" in ("16*n", "at least 16")
    assert unknown == copy.deepcopy(unknown) and unknown not in (None, "text") and len({unknown, unknown}) == 1


def test_a_quantity_is_a_size_or_a_limit_in_a_call(client):
    numel = client.describe("f32[3, 2]").numel
    assert client.expand("f32[1]", [numel]).shape == (6,)
    assert client.describe("f32[n]", bindings={"n": numel}).nbytes == 24
    request = {"input_ids": (1, numel), "attention_mask": (1, numel)}
    peak = client.check("bert", request).peak_nbytes
    assert client.check("bert", request, max_peak_nbytes=peak).peak_nbytes == peak


def test_arithmetic_on_a_dynamic_size_gives_the_expression(client):
    described = client.describe("f32[n<=8, m + 1]")
    n, longer = described.shape
    assert (n * 2, 2 * n, n + longer, n * longer) == ("2*n", "2*n", "n + (m + 1)", "n*(m + 1)")
    assert described.strides[0] * 2 == "2*(m + 1)"
    assert client.describe("f32[k + 1][k:]").storage_offset * 2 == "2*k"
    assert client.expand("f32[n<=8, 1]", (n, n * 2)).shape == ("n", "2*n")


def test_a_built_expression_has_the_value_that_numbers_give(client):
    generator = random.Random(25)
    values = {"a": 7, "b": 3}
    for _ in range(100):
        size, number = Expr("a"), values["a"]
        for _ in range(4):
            other, plain = generator.choice([(Expr("b + 2"), 5), (Expr("b"), 3), (4, 4), (-3, -3)])
            operation = generator.choice(EXACT)
            if generator.random() < 0.3 and number != 0:
                size, number = operation(other, size), operation(plain, number)
            else:
                size, number = operation(size, other), operation(number, plain)
        assert client.evaluate(-size, bindings=values).value == -number, size


@pytest.mark.parametrize(
    "use",
    [int, float, bool, lambda n: n < 5, lambda n: max(n, n + 1), lambda n: n / 2, lambda n: n * 0.5, lambda n: [0] * n],
)
def test_what_needs_a_dynamic_sizes_value_raises(use):
    with pytest.raises(DynamicSizeError, match="is not a number"):
        use(Expr("n"))


def test_a_dynamic_size_is_still_its_text():
    n = Expr("n")
    assert (f"{n}", "dim " + n, n + " rows", "%s" % n, json.dumps([n]), repr(n)) == (  # noqa: UP031
        ("n", "dim n", "n rows", "n", '["n"]', "'n'")
    )
    assert {"n": 1}[n] == 1 and type(pickle.loads(pickle.dumps(n))) is Expr

import asyncio
import json
import shutil

import pytest
import tensormeta


def request(*shape):
    return {"input_ids": shape, "attention_mask": shape}


def test_check_gives_outputs_and_memory(client):
    checked = client.check("bert", request(2, 7))
    output = next(iter(checked.outputs.values()))
    assert output.shape[:2] == (2, 7)
    assert output.nbytes.value == 2 * 7 * output.shape[2] * 4
    assert checked.working_nbytes.value > checked.peak_nbytes.value > checked.output_nbytes.value
    assert checked == client.check("bert", {"input_ids": " i64[ 2,7, ] ", "attention_mask": "[2, 7]"})


@pytest.mark.parametrize(
    ("inputs", "keywords", "reason"),
    [
        (request(1, 513), {}, "CONSTRAINT_VIOLATED"),
        (request(1, 8), {"max_peak_nbytes": 0}, "CONSTRAINT_VIOLATED"),
        (request(1, 8), {"max_working_nbytes": 0}, "CONSTRAINT_VIOLATED"),
        (request(1, 8) | {"input_ids": "f32[1, 8]"}, {}, "DTYPE_MISMATCH"),
        ({"input_ids": (1, 8)}, {}, "MISSING_INPUT"),
    ],
)
def test_a_refusal_lists_its_violations(client, inputs, keywords, reason):
    with pytest.raises(tensormeta.Error) as raised:
        client.check("bert", inputs, **keywords)
    assert raised.value.reason == "SIGNATURE_MISMATCH"
    assert [violation.reason for violation in raised.value.violations] == [reason]


@pytest.mark.parametrize(
    "given",
    [[[101, 102], [103]], [[101], 102], (1.0, 2), (True, 2), 7, None, b"12", "i64[b, 7]", "i64[2 7]", "i64[1,024]"],
)
def test_what_is_no_shape_is_refused_by_name(client, given):
    with pytest.raises((TypeError, ValueError), match="input_ids"):
        client.check("bert", request(1, 2) | {"input_ids": given})


def test_nested_lists_are_data(client):
    checked = client.check("bert", {"input_ids": [[1, 2, 3]], "attention_mask": [(1, 1, 0)]})
    assert (sorted(checked.bindings.values()), checked.unchecked_values) == ([1, 3], ())
    assert "input_ids" in client.check("bert", request(1, 3)).unchecked_values
    for token in (10**6, 10**30, -(10**30)):
        with pytest.raises(tensormeta.Error, match="input_ids holds the value"):
            client.check("bert", request(1, 2) | {"input_ids": [[1, token]]})


def test_an_import_narrows_values(client, bert):
    port = client.import_model(bert, name="narrow", values={"input_ids": (0, 9)}).signatures["narrow"].inputs
    assert (port["input_ids"].min_value, port["input_ids"].max_value) == (0, 9)
    with pytest.raises(tensormeta.Error, match="holds the value -1"):
        client.check("narrow", request(1, 2) | {"input_ids": [[1, -1]]})


def test_a_signature_shows_what_is_unchecked(client, tmp_path):
    limit = {"input": "x", "min": "0", "max": "n - 1", "isRequired": True}
    entry = {"op": "Gather", "node": "pick", "cause": "data", "unless": "n <= 4", "values": limit, "moreNodes": 2}
    port = {"name": "x", "text": "i64[n]", "minValue": 0, "maxValue": 9, "isRangeAssumed": True}
    (tmp_path / "m.json").write_text(json.dumps({"inputs": [port], "unchecked": [entry]}))
    signature = client.import_model(tmp_path / "m.json", name="doubt").signatures["doubt"]
    values = tensormeta.ValueLimit("x", 0, "n - 1", is_required=True)
    assert signature.unchecked == (tensormeta.Unchecked("Gather", "pick", "data", "n <= 4", values, 2),)
    assert signature.inputs["x"].is_range_assumed
    assert [len(client.check("doubt", {"x": (n,)}).unchecked) for n in (4, 5)] == [0, 1]


def test_a_file_and_its_bytes_give_one_analysis(client, bert):
    analysis = client.analyze(bert, include_values=True)
    assert analysis == client.analyze(bert.read_bytes(), include_values=True)
    batch, length = analysis.signature.inputs["input_ids"].shape
    assert f"{length} <= 512" in [finding.condition for finding in analysis.signature.findings]
    assert analysis.values and analysis.weight_nbytes.value > 0
    assert analysis.peak_nbytes.upper_bound is None
    assert client.analyze(bert, symbols={batch: (1, 8)}).peak_nbytes.upper_bound > 0
    bound = client.analyze(bert, bindings={batch: 2, length: 7})
    assert bound.peak_nbytes.value > 0


def test_an_import_takes_limits_and_warns_when_it_loses_them(client, bert, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(bert, "--a model.onnx")
    batch = client.analyze(bert).signature.inputs["input_ids"].shape[0]
    imported = client.import_model("--a model.onnx", name="-small", symbols={batch: (None, 4)})
    assert imported.stored > 0
    assert imported.signatures["-small"].symbols[batch].max == 4
    with pytest.raises(tensormeta.Error):
        client.check("-small", request(5, 8))
    with pytest.warns(tensormeta.ModelWarning, match="loosens"):
        loosened = client.import_model(bert, name="-small")
    assert ("LIMIT_LOST", "-small") in [(one.code, one.subject) for one in loosened.diagnostics]
    assert client.check("-small", request(5, 8)).bindings[batch] == 5


def test_a_failed_import_is_an_error(client, bert, tmp_path):
    with pytest.raises(tensormeta.Error, match=r"absent\.onnx") as raised:
        client.import_model(tmp_path / "absent.onnx", name="m")
    assert raised.value.reason == "INVALID_ARGUMENT"
    with pytest.raises(tensormeta.Error, match="write a name"):
        client.import_model(bert, name=" ")


def test_asyncio(bert):
    async def main():
        async with tensormeta.local() as client:
            await client.import_model(bert, name="m")
            checks = [client.check("m", request(1, length)) for length in (512, 513)]
            return await asyncio.gather(*checks, return_exceptions=True)

    accepted, refused = asyncio.run(main())
    assert 512 in accepted.bindings.values()
    assert refused.reason == "SIGNATURE_MISMATCH"

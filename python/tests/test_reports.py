"""`fit`, `inspect` and `diff`, from every kind of source."""

import asyncio
import http.server
import json
import shutil
import threading
from html.parser import HTMLParser

import pytest
import tensormeta
from conftest import REPOSITORY

CHECKPOINT = REPOSITORY / "tests/fixtures/weights/tied_twice"


@pytest.fixture(scope="module")
def link(bert):
    """The model on a loopback server that answers by ranges."""
    content = bert.read_bytes()

    class Ranges(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/bert.onnx":
                self.send_error(404)
                return
            first, last = self.headers["Range"].removeprefix("bytes=").split("-")
            part = content[int(first) : int(last) + 1]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{int(first) + len(part) - 1}/{len(content)}")
            self.send_header("Content-Length", str(len(part)))
            self.send_header("ETag", '"one"')
            self.end_headers()
            self.wfile.write(part)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/bert.onnx"
        server.shutdown()


@pytest.fixture
def write(tmp_path):
    """Writes the signature of a model whose one input has at most this many tokens."""

    def signature(tokens, port="ids"):
        inputs = [{"name": port, "text": f"i64[batch<=8, seq<={tokens}]"}]
        path = tmp_path / f"{tokens}.json"
        path.write_text(json.dumps({"inputs": inputs, "outputs": [{"name": f"{port}_out", "text": "f32[batch]"}]}))
        return path

    return signature


def test_inspect_gives_weights_and_the_signature(bert):
    model = tensormeta.inspect(bert)
    assert model.signature.inputs["input_ids"].shape == ("batch", "sequence")
    named = sum(weight.nbytes for weight in model.tensors.values())
    assert 0 < named <= model.total.nbytes
    for groups in (model.by_dtype, model.by_layer):
        assert sum(group.nbytes for group in groups.values()) == named
    assert (model.runtimes[0], model.origin, model.models) == ("onnxruntime", None, {})
    assert tensormeta.inspect(bert, symbols={"batch": (1, 4)}).signature.symbols["batch"] == (1, 4)
    assert tensormeta.inspect(CHECKPOINT).tensors["model.embed_tokens.weight"].shape == (512, 16)


def test_a_repository_has_its_models_by_name():
    repository = tensormeta.inspect(REPOSITORY / "tests/fixtures/verdicts/repo")
    assert list(repository.models) == ["enc", "pipe"] and repository.models["enc"].signature.inputs


def test_the_largest_batch_fits_and_one_more_does_not(bert):
    answer = tensormeta.fit(bert, "64 MiB", bindings={"sequence": 128})
    assert answer and (answer.symbol, answer.limit, answer.memory_nbytes) == ("batch", "memory", 64 << 20)
    assert answer.total_nbytes == answer.weight_nbytes + answer.activation_nbytes + answer.overhead_nbytes
    at_largest, past_it = (
        tensormeta.fit(bert, 64.0 * 2**20, bindings={"sequence": 128, "batch": answer.largest + more})
        for more in (0, 1)
    )
    assert at_largest.fits is True and at_largest.spare_nbytes == answer.memory_nbytes - answer.total_nbytes
    assert past_it.fits is False and not past_it and past_it.spare_nbytes < 0


def test_fit_takes_the_commands_options(bert):
    longest = tensormeta.fit(bert, "1GiB", runtime="ideal", bindings={"batch": 1}, largest="sequence")
    assert (longest.runtime, longest.largest, longest.limit) == ("ideal", 512, "refused")
    narrow, wide = (
        tensormeta.fit(CHECKPOINT, "8GiB", runtime="ideal", bindings={"batch": 1, "seq": 64}, **options)
        for options in ({}, {"dtype": "float32", "cache_dtype": "torch.float32"})
    )
    assert (wide.weight_nbytes, wide.cache_nbytes) == (2 * narrow.weight_nbytes, 2 * narrow.cache_nbytes)
    trade = tensormeta.fit(bert.with_name("unet.ts14.onnx"), "256MiB")
    assert (trade.largest, trade.traded_symbols) == (None, ("height", "width"))
    assert trade.trade[0].largest > trade.trade[-1].largest


@pytest.mark.filterwarnings("ignore::tensormeta.ModelWarning")
def test_an_unknown_fit_is_an_answer_and_is_false():
    answer = tensormeta.fit(REPOSITORY / "tests/fixtures/verdicts/tree_column.onnx", "1GiB", bindings={"rows": 9})
    assert answer.fits is None and answer.unknown_cause and not answer


def test_every_source_gives_one_answer(client, serve, bert, link):
    def ask(caller, model):
        return caller.fit(model, "64MiB"), caller.inspect(model).tensors, bool(caller.diff(model, model))

    expected = ask(tensormeta, bert)
    assert expected[0].largest > 0 and expected[2]
    with tensormeta.Client(serve(f"--allow-source={link.removesuffix('bert.onnx')}")) as remote:
        sources = [(tensormeta, link), (client, link), (client, "bert"), (client, "@bert"), (remote, link)]
        for caller, model in [*sources, (remote, bert), (remote, str(bert))]:
            assert ask(caller, model) == expected, model
    assert client.analyze(link) == client.analyze(bert)
    assert client.import_model(link, name="linked").signatures["linked"] == client.inspect(bert).signature


def test_a_remote_server_decides_which_links_it_reads(serve, link):
    with tensormeta.Client(serve()) as remote, pytest.raises(tensormeta.Error) as raised:
        remote.inspect(link)
    assert raised.value.reason == "SOURCE_NOT_ALLOWED"


def test_a_break_comes_with_a_request_that_shows_it(client, write):
    old, new = write(512), write(256)
    comparison = tensormeta.diff(old, new)
    assert not comparison and (comparison.is_compatible, comparison.compatibility) == (False, "broken")
    (change,) = comparison.changes
    assert (change.effect, change.is_refused) == ("breaks", True)
    assert 256 < change.request.inputs["ids"].shape[1] <= 512

    client.import_model(old, name="release")
    assert client.check("release", change.request.inputs).unchecked == ()
    assert client.diff("release", new).changes == comparison.changes
    with pytest.warns(tensormeta.ModelWarning):
        assert client.import_model(new, name="release").comparisons["release"].compatibility == "broken"
    with pytest.raises(tensormeta.Error, match="SIGNATURE_MISMATCH"):
        client.check("release", change.request.inputs)
    assert tensormeta.diff(new, old) and tensormeta.diff(old, new, symbols={"seq": (1, 200)})


def test_growth_counts_against_a_comparison(bert, write):
    same = tensormeta.diff(bert, bert, max_growth="0%")
    assert same and same.weights.old_nbytes == same.weights.new_nbytes > 0
    unknown = tensormeta.diff(write(8), write(8), max_growth="10%")
    assert unknown.is_compatible and not unknown


def test_errors_have_fields(client, bert, link, tmp_path):
    for name in ("a.onnx", "b.onnx"):
        shutil.copy(bert, tmp_path / name)
    for call, reason, words in [
        (lambda: tensormeta.fit(bert, "24G"), "INVALID_ARGUMENT", "24GiB"),
        (lambda: tensormeta.diff(bert, bert, max_growth=0.1), "INVALID_ARGUMENT", "10%"),
        (lambda: tensormeta.fit(bert, "1GiB", bindings={"sequnce": 1}), "UNKNOWN_NAME", "sequence"),
        (lambda: tensormeta.inspect(link + ".absent"), "NOT_FOUND", "absent"),
        (lambda: client.fit("absent", "1GiB"), "NOT_FOUND", "absent"),
        (lambda: client.inspect(type(bert)("bert")), "INVALID_ARGUMENT", "No such file"),
        (lambda: tensormeta.inspect(tmp_path), "SEVERAL_MODELS", "a.onnx"),
    ]:
        with pytest.raises(tensormeta.Error, match=words) as raised:
            call()
        assert raised.value.reason == reason
    expected = [tensormeta.Candidate(str(tmp_path / name), bert.stat().st_size) for name in ("a.onnx", "b.onnx")]
    assert list(raised.value.candidates) == expected
    with pytest.raises(ValueError, match="Client"):
        tensormeta.inspect("@bert")


def test_a_warning_points_at_the_caller():
    with pytest.warns(tensormeta.ModelWarning) as caught:
        tensormeta.inspect(REPOSITORY / "tests/fixtures/onnx/stale_output.onnx")
    assert {warning.filename for warning in caught} == {__file__}


def test_asyncio(bert):
    async def main():
        async with tensormeta.local() as client:
            calls = client.fit(bert, 1), client.inspect(bert), client.diff(bert, bert), client.create("x", "f32[2]")
            return await asyncio.gather(*calls)

    answer, model, comparison, created = asyncio.run(main())
    assert (answer.fits, comparison.is_compatible, created.name) == (False, True, "x") and model.tensors


class Page(HTMLParser):
    def __init__(self, result):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(result._repr_html_())

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data + "\n"


def test_results_are_tables_in_a_notebook(client, bert):
    answer = client.fit(bert, "64MiB")
    for result, words in [
        (answer, f"batch = {answer.largest} is the largest that fits in 64.00 MiB"),
        (client.fit(bert, 1), "does not fit in 1 B"),
        (client.inspect(bert), "Weights by dtype"),
        (client.analyze(bert, include_values=True), "sequence <= 512"),
        (client.describe("f32[n<=4, 3]"), "12*n"),
        (client.expand("f32[3, 1]", (3, 4)), "[1, 0]"),
        (client.diff(bert, bert), "takes every request"),
    ]:
        page = Page(result)
        assert "table" in page.tags and words in page.text


@pytest.mark.filterwarnings("ignore::tensormeta.ModelWarning")
def test_markup_in_a_name_stays_text(client, write):
    name = '<img src=x onerror="a()">&amp;\u202e'
    old, new = write(9, port=name), write(8)
    imported = client.import_model(old, name="markup")
    checked = client.check("markup", {name: (1, 1)})
    for result in (imported, client.inspect(old), client.analyze(old), client.diff(old, new), checked):
        page = Page(result)
        assert "img" not in page.tags and "\u202e" not in page.text
        assert "<img src=x" in page.text

"""Each screen, as a visitor uses it."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any, Literal

import pytest
from conftest import MARKUP, Hub, Serve
from playwright.sync_api import Browser, Page, expect

MODEL_SCREENS = ["fit", "model", "memory", "request"]
SCREENS = {
    "start": "",
    **{screen: f"{screen}?model=acme/bert" for screen in MODEL_SCREENS},
    "tensors": "tensors?tensor=f32[3,2]&expand=2,3,4",
}


def press(page: Page, button: str) -> None:
    with page.expect_navigation():
        page.get_by_role("button", name=button).click()


def follow(page: Page, link: str) -> None:
    with page.expect_navigation():
        page.get_by_role("link", name=link).first.click()


def answers(page: Page, **variables: str) -> list[Any]:
    """What the page's commands print. Both programs must print the same."""
    printed = []
    for program in ("curl", "grpcurl"):
        script = page.locator(f"pre#{program}").text_content() or ""
        output = subprocess.run(["sh", "-ec", script], env=os.environ | variables, capture_output=True, check=True)
        printed.append(json.loads(subprocess.check_output(["jq", "--slurp"], input=output.stdout)))
    assert printed[0] == printed[1]
    return list(printed[0])


def largest(page: Page) -> int:
    return int(page.locator("#answer .headline strong").inner_text().replace(",", ""))


@pytest.mark.parametrize("typed", ["acme/bert", " https://huggingface.co/acme/bert/blob/main/model.onnx?x=1 "])
def test_a_name_and_enter_give_the_largest_batch_on_24_gib(page: Page, site: str, hub: Hub, typed: str) -> None:
    page.goto(site)
    expect(page.get_by_label("A model on Hugging Face")).to_be_focused()
    page.keyboard.type(typed)
    page.keyboard.press("Enter")
    expect(page.locator("#answer .headline")).to_have_text(re.compile(r"A batch of up to [\d,]+ fits in 24 GiB\."))
    expect(page.get_by_role("img", name="A plot of largest batch")).to_be_visible()
    [answer] = answers(page)
    assert int(answer["largest"]) == largest(page) > 0
    assert page.locator(".plot circle.point").count() == len(answer["curve"]["points"])


def test_a_card_and_a_length_change_the_answer_and_the_address(page: Page, site: str, hub: Hub) -> None:
    page.goto(site + SCREENS["fit"])
    at_first = largest(page)
    page.get_by_label("sequence", exact=True).fill("16")
    press(page, "80 GiB")
    assert largest(page) > at_first
    assert page.url == site + "fit?model=acme%2Fbert&memory=80+GiB&runtime=onnxruntime&size.sequence=16"

    page.get_by_label("Memory").fill("24")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("with its unit")
    expect(page.get_by_label("Memory")).to_have_value("24")
    expect(page.get_by_label("sequence", exact=True)).to_have_value("16")


def test_each_example_answers_with_no_network(page: Page, serve: Serve, hub: Hub) -> None:
    site = serve("--offline")
    for example in ("Llama 3.1 8B", "Qwen2.5 0.5B", "BERT base"):
        page.goto(site)
        follow(page, example)
        assert int(answers(page)[-1]["largest"]) == largest(page) > 0
    for tab, words in [("Overview", "at most 512|<= 512"), ("Where does it go?", "peak at"), ("Try a request", "runs")]:
        follow(page, tab)
        expect(page.get_by_role("main")).to_contain_text(re.compile(words))
    assert not hub.reads


def test_a_stored_model_is_listed_and_has_its_limits(page: Page, site: str, hub: Hub) -> None:
    page.goto(site)
    follow(page, "search/encoder")
    expect(page.get_by_role("main")).to_contain_text("It runs only if sequence <= 512")
    assert answers(page)[0]["signature"]["inputs"][0]["name"] == "input_ids"
    page.goto(site + "request?model=search/encoder")
    expect(page.locator("#answer")).to_contain_text("This request runs")
    assert not hub.reads


def test_the_values_can_be_searched(page: Page, site: str, hub: Hub) -> None:
    page.goto(site + SCREENS["memory"])
    expect(page.get_by_role("img", name="A plot of live memory")).to_be_visible()
    analysis = answers(page)[0]["analysis"]
    expect(page.locator("#answer")).to_contain_text(analysis["memory"]["peakNode"])
    expect(page.get_by_role("region", name="At the peak")).to_contain_text(
        analysis["memory"]["liveAtPeak"][0]["value"]["name"]
    )
    rows = page.get_by_role("region", name="Values").locator("tbody tr")
    follow(page, "Later")
    expect(rows.first).to_contain_text(analysis["values"][25]["name"])
    page.get_by_label("Search by").fill(" SOFTMAX ")
    press(page, "Search")
    expect(rows).to_have_count(sum(value["op"] == "Softmax" for value in analysis["values"]))
    assert rows.count() > 0


def test_a_request_that_is_too_long_names_its_node(page: Page, site: str, hub: Hub) -> None:
    page.goto(site + SCREENS["request"])
    expect(page.locator("#answer")).to_contain_text("This request runs")
    assert answers(page)[0]["check"]["bindings"]["sequence"] == "512"
    inputs = page.get_by_label("inputs")
    inputs.fill(too_long := inputs.input_value().replace("512", "513"))
    inputs.press("Control+Enter")
    expect(page.locator("#answer")).to_contain_text(re.compile("refused.*sequence <= 512.*/embeddings/"))
    expect(page.locator("#answer mark")).to_have_text("513")
    expect(inputs).to_have_value(too_long)


def test_a_tensor_an_expand_and_a_program(page: Page, site: str) -> None:
    page.goto(site + "tensors")
    page.get_by_label("Tensor", exact=True).fill("f32[3, 1]")
    page.get_by_label("Expand it to").fill("(2, 3, 4)")
    press(page, "Show")
    expect(page.locator("section.card").first.get_by_role("row", name="stride")).to_have_text("stride010")
    assert answers(page)[1]["spec"]["strides"] == ["0", "1", "0"]

    page.get_by_label("Expand it to").fill("2, 5, 4")
    press(page, "Show")
    expect(page.get_by_role("alert").locator("mark")).to_have_text(["3", "5"])

    page.get_by_label("Expand it to").fill("")
    page.get_by_label("PyTorch").fill(program := "\n# it's $HOME, `id` and é\ny = x.expand(3, 4)\ny.view(-1)")
    press(page, "Show")
    expect(page.get_by_role("alert").locator(".excerpt")).to_contain_text("line 4")
    expect(page.get_by_label("PyTorch")).to_have_value(program)
    assert answers(page)[1]["error"]["reason"] == "REASON_VIEW_NEEDS_COPY"

    page.get_by_text("Get this answer with").click()
    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == page.locator("#curl").text_content()


def test_a_program_too_long_for_an_address_is_kept(page: Page, site: str) -> None:
    page.goto(site + "tensors")
    page.get_by_label("PyTorch").fill("x" + " + 1" * 3000)
    page.get_by_role("button", name="Show").click()
    assert "too long" in page.get_by_label("PyTorch").evaluate("field => field.validationMessage")
    assert page.url == site + "tensors"


@pytest.mark.parametrize("screen", MODEL_SCREENS)
def test_a_mistyped_model_can_be_corrected_in_place(page: Page, site: str, hub: Hub, screen: str) -> None:
    page.goto(f"{site}{screen}?model=acme/bret")
    expect(page.get_by_role("alert")).to_contain_text("acme/bret is not found on the hub")
    expect(page.get_by_label("Model", exact=True)).to_have_value("acme/bret")
    page.get_by_label("Model", exact=True).fill("acme/bert")
    page.keyboard.press("Enter")
    expect(page.locator(".headline")).to_be_visible()


def test_a_folder_of_several_models_offers_them(page: Page, site: str, hub: Hub) -> None:
    page.goto(site + "fit?model=acme/several&memory=8GiB")
    follow(page, "large.onnx")
    expect(page.locator("#answer")).to_contain_text("fits in 8 GiB")


def test_with_no_network_each_screen_says_so_and_can_try_again(browser: Browser, site: str, hub: Hub) -> None:
    hub.is_down = True
    with browser.new_context() as context:
        # The server tries for some seconds, so the screens wait side by side.
        pages = [context.new_page() for _ in MODEL_SCREENS]
        for page in pages:
            page.goto(site + "tensors")
        for page, screen in zip(pages, MODEL_SCREENS, strict=True):
            page.evaluate("address => setTimeout(() => location.assign(address))", SCREENS[screen])
        for page in pages:
            expect(page.get_by_role("alert")).to_contain_text("could not be reached", timeout=60_000)
            expect(page.get_by_label("Model", exact=True)).to_have_value("acme/bert")
        hub.is_down = False
        follow(pages[0], "Try again")
        expect(pages[0].locator("#answer")).to_be_visible()


def test_slow_work_shows_that_it_is_under_way(page: Page, site: str, hub: Hub) -> None:
    page.goto(site)
    page.get_by_label("A model on Hugging Face").fill("acme/bret")
    hub.delay = 1.5
    # A page that is being left cannot be asked, so it reports.
    page.evaluate("""() => document.querySelector("#busy").addEventListener("transitionend", ({target}) =>
        console.log(target.textContent, getComputedStyle(target).opacity))""")
    with page.expect_console_message(lambda message: message.text == "Working on it… 1"):
        press(page, "See what fits")
    page.go_back()
    expect(page.get_by_role("status")).to_have_text("")


@pytest.mark.parametrize("screen", MODEL_SCREENS)
def test_markup_in_a_models_names_stays_text(page: Page, site: str, hub: Hub, screen: str) -> None:
    page.goto(f"{site}{screen}?model=acme/markup")
    assert answers(page)
    if screen == "fit":
        page.goto(f"{site}fit?model=acme/markup&size.width=5")
    # A message puts a backslash before the quote in a name.
    for part in MARKUP.split('"'):
        expect(page.get_by_role("main")).to_contain_text(part)
    expect(page.locator("main img, main b")).to_have_count(0)
    assert "acme/markup" in page.title()


def test_the_page_works_with_no_script(browser: Browser, site: str, hub: Hub) -> None:
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(site + SCREENS["fit"])
        press(page, "8 GiB RTX")
        expect(page.locator("#answer")).to_contain_text("fits in 8 GiB")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_each_screen_fits_a_phone_and_a_desktop(
    page: Page, site: str, hub: Hub, scheme: Literal["light", "dark"]
) -> None:
    """With SCREENSHOTS=FOLDER it leaves a picture of each there."""
    page.emulate_media(color_scheme=scheme)
    hosts = set()
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    for screen, address in SCREENS.items():
        page.goto(site + address)
        for device, width in [("phone", 360), ("desktop", 1200)]:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, screen
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=Path(folder, f"{screen}-{device}-{scheme}.png"), full_page=True)
    red = int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])
    assert (red < 128) == (scheme == "dark")
    assert hosts == {site.split("/")[2]}

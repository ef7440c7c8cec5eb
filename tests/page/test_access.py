"""Tokens, and what a page of another site can make a real browser do."""

from pathlib import Path

import pytest
from conftest import Hub, Serve
from playwright.sync_api import Page, expect
from test_screens import SCREENS, answers, press

TOKEN = "s3cret'&=;token"


def test_a_token_is_asked_for_once_and_goes_nowhere_else(page: Page, serve: Serve, hub: Hub, tmp_path: Path) -> None:
    (tmp_path / "tokens").write_text(f"admin {TOKEN}\n")
    site = serve(f"--token-file={tmp_path}/tokens", log=tmp_path / "log")
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    for address in SCREENS.values():
        page.context.clear_cookies()
        page.goto(site + address)
        expect(page.get_by_role("heading", name="needs a token")).to_be_visible()
        page.get_by_label("Token").fill("wrong")
        press(page, "Sign in")
        expect(page.get_by_role("heading", name="does not know that token")).to_be_visible()
    assert not hub.reads

    page.goto(site + SCREENS["fit"] + "&memory=8GiB")
    page.get_by_label("Token").fill(f" {TOKEN} ")
    press(page, "Sign in")
    expect(page.locator("#answer")).to_contain_text("fits in 8 GiB")
    assert answers(page, TOKEN=TOKEN)[-1]["fits"]
    cookies = page.context.cookies()
    for text in (*addresses, page.content(), str(cookies), (tmp_path / "log").read_text()):
        assert "s3cret" not in text
    assert page.evaluate("document.cookie") == ""

    press(page, "Sign out")
    expect(page.get_by_role("heading", name="needs a token")).to_be_visible()


# To a host that is not local, over plain HTTP, a browser does not say which site a request comes from.
@pytest.mark.parametrize("host", ["127.0.0.1", "meta.test"])
@pytest.mark.parametrize("other_host", ["127.0.0.1", "other.test"])
def test_another_site_can_only_offer_a_link(page: Page, serve: Serve, hub: Hub, host: str, other_host: str) -> None:
    link = serve("--allow-host=meta.test").replace("127.0.0.1", host) + SCREENS["fit"] + "&memory=8GiB"
    hub.other_site = f"""<meta name=referrer content=no-referrer><a href="{link}">shared</a>
        <img src="{link}"><iframe src="{link}"></iframe><script src="{link}"></script>
        <link rel=stylesheet href="{link}"><link rel=prefetch href="{link}">
        <script type=speculationrules>{{"prefetch": [{{"urls": ["{link}"]}}]}}</script>"""
    page.goto(hub.url.replace("127.0.0.1", other_host))
    page.evaluate("link => fetch(link, {mode: 'no-cors', headers: {accept: 'text/html'}}).catch(() => {})", link)
    assert page.frames[1].get_by_role("button", name="Show the answer").count() == 0
    page.get_by_role("link", name="shared").click()
    expect(page.get_by_label("Model", exact=True)).to_have_value("acme/bert")
    expect(page.get_by_label("Memory")).to_have_value("8GiB")
    assert not hub.reads

    press(page, "Show the answer")
    expect(page.locator("#answer")).to_contain_text("fits in 8 GiB")


@pytest.mark.parametrize("flags", [[], ["--no-auth"]])
def test_a_name_that_points_at_the_server_reads_nothing(page: Page, serve: Serve, hub: Hub, flags: list[str]) -> None:
    site = serve(*flags).replace("127.0.0.1", "rebound.test")
    page.goto(site + "healthz")
    # This is a request of the same origin, as the browser sees it.
    page.goto(site + SCREENS["fit"], referer=site)
    expect(page.locator("body")).to_contain_text("--allow-host")
    assert not hub.reads

import pytest
from playwright.sync_api import sync_playwright

import benchkit
from benchmarks.reproduction import CLAIM_BOARDS
from tests.helpers import program
from tests.results import NAMES

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
CUT_OFF = """[...document.querySelectorAll("html, .sheet, td, img, select")]
    .filter(one => one.getBoundingClientRect().right > innerWidth || (one.matches("html, .sheet") && one.scrollWidth > one.clientWidth))
    .map(one => one.outerHTML.slice(0, 80))"""  # noqa: E501


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a page, which must raise no error and fetch nothing."""
    trouble = []

    def opened(folder, width=1280, scheme="light"):
        page = browser.new_page(viewport={"width": width, "height": 720}, color_scheme=scheme)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda message: trouble.append(message))
        page.on("request", lambda r: r.is_navigation_request() or r.url.startswith("data:") or trouble.append(r.url))
        page.goto((folder / "index.html").as_uri())
        return page

    yield opened
    assert trouble == []


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [1280, 390])
def test_the_ranking_comes_first_and_nothing_is_cut_off(visit, awkward_board, width, scheme):
    for folder in (awkward_board, CLAIM_BOARDS[1]):
        page = visit(folder, width, scheme)
        leader = page.locator(".view:visible tbody tr").first.bounding_box()
        assert leader["y"] + leader["height"] < min(720, page.locator(".notes:visible").first.bounding_box()["y"])
        assert page.evaluate(CUT_OFF) == []
        page.evaluate("for (const one of document.querySelectorAll('details')) one.open = true")
        page.evaluate("for (const box of document.forms[0].querySelectorAll('input:not(:checked)')) box.click()")
        assert page.evaluate(CUT_OFF) == []
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (background == "rgb(255, 255, 255)") == (scheme == "light")


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark")])
def test_every_control_works_by_keyboard(visit, awkward_board, width, scheme):
    page = visit(awkward_board, width, scheme)
    section = page.locator("section").first
    shown = section.locator(".view:visible")

    def reach(control):
        for _ in range(80):
            page.keyboard.press("Tab")
            if control.evaluate("one => one === document.activeElement"):
                return page.keyboard
        pytest.fail("Tab never reaches it")

    assert shown.locator("td.name span").all_text_contents() == NAMES[::-1]
    reach(section.locator("[name=structure]")).press("ArrowDown")
    reach(section.locator("[name=region]")).press("End")
    assert [shown.get_attribute(f"data-{key}") for key in ("structure", "region")] == ["pz", "apex"]
    reach(section.locator(".choices summary")).press("Enter")
    assert not shown.get_by_role("button", name="NSD").is_visible()
    reach(section.get_by_role("checkbox", name="NSD")).press("Space")
    keyboard = reach(shown.get_by_role("button", name="NSD"))
    for expected in (NAMES, NAMES[::-1]):
        keyboard.press("Enter")
        assert shown.locator("td.name span").all_text_contents() == expected

    reach(section.locator("[name=second]")).press("End")
    said = section.get_by_role("status").text_content()
    assert f"(PZ, apex), {NAMES[-1]} is higher for 10 of 10 patients and {NAMES[0]} for 0" in said
    reach(section.locator(".compare summary")).press("Enter")
    assert sorted(section.locator(".compare td.key:visible").all_text_contents()) == sorted(NAMES)


def test_an_index_leads_to_each_board_and_follows_it(visit, awkward_board, tmp_path, cli):
    second = awkward_board.with_name("real")
    benchkit.leaderboard(CLAIM_BOARDS[1], out=second, tested_on="promise12", models="cdanet,unet")
    assert cli("leaderboard", "--index", second.parent).status == 0
    benchkit.leaderboard(second, out=second, models="unet")
    page = visit(second.parent, 390)
    assert page.locator("section").last.locator("[data-label=Leader] span").all_text_contents() == ["unet"]
    assert page.evaluate(CUT_OFF) == []
    page.get_by_role("link", name="a #1").click()
    assert page.locator("td.name span").first.text_content() == NAMES[-1]

    second.with_name("index.html").write_text("my site")
    benchkit.leaderboard(second, out=second)
    assert cli("leaderboard", "--index", second.parent).status == 2
    assert second.with_name("index.html").read_text() == "my site"

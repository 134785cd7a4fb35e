import csv
import subprocess

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.publish import publish
from benchkit.leaderboards.stored import read_board
from tests.helpers import program
from tests.results import AWAY, around, record

NAMES = ["<script>alert(1)</script>", "=SUM(A1)", "a_%&b $x^$ #{\\", "[red]x|y](z)", "../up", "Zoë 前列腺", "007", "NA"]
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    options = {"structures": ("gland", "pz", "tz"), "cases": NAMES}
    records = [
        record(name, around(0.5 + 0.05 * n, len(NAMES), n), conditions=conditions, **options)
        for n, name in enumerate(NAMES)
        for conditions in ({}, {"test": AWAY})
    ]
    publish(Board(records, notes=NAMES[:1]), folder := tmp_path_factory.mktemp("board"))
    return folder


def test_the_page_sorts_and_switches_with_no_error_or_request(folder):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium"), args=FLAGS).new_page()
        trouble, requests = [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda message: trouble.append(message))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url := (folder / "index.html").as_uri())

        section = page.locator("section").first
        shown = section.locator(".view:visible")
        assert shown.locator("td.name").all_text_contents() == NAMES[::-1]
        for expected in (NAMES, NAMES[::-1]):
            shown.get_by_role("button", name="Median").click()
            assert shown.locator("td.name").all_text_contents() == expected
        section.locator("[name=structure]").select_option("pz")
        section.locator("[name=region]").select_option("apex")
        assert [shown.get_attribute(f"data-{key}") for key in ("structure", "region")] == ["pz", "apex"]

        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 7
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert (trouble, [other for other in requests if not other.startswith("data:")]) == ([], [url])


def test_the_latex_compiles(folder):
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", folder / "leaderboard.tex"]
    answer = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    assert answer.returncode == 0, answer.stdout[-1500:]


def test_names_stay_text_in_markdown_and_csv(folder):
    text = (folder / "leaderboard.md").read_text()
    assert "<script>" not in text
    assert r"[red]x\|y\]\(z)" in text
    for name in ("scores.csv", "leaderboard.csv"):
        assert not any(
            cell.startswith("=") for row in csv.reader((folder / name).read_text().splitlines()) for cell in row
        )
    scores = read_board(folder).scores
    assert set(scores["model"]) == set(scores["case"]) == set(NAMES)
    assert not pd.isna(scores["value"]).any()
    assert len(list(folder.glob("plots/*.pdf"))) == len(list(folder.glob("plots/*.svg"))) == 7

import csv
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import benchkit
from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.analysis.view import View
from benchkit.leaderboards.render.contents import sections
from benchkit.leaderboards.render.transfer import matrix_sheets
from benchkit.leaderboards.stored import read_board
from benchmarks.reproduction import CLAIM_BOARDS
from tests.helpers import program
from tests.results import AWAY, NAMES, around, record

SEVEN = ["DSC", "RVD", "SA", "OR", "UR", "PPV", "Sensitivity"]
ZONES = {"structures": ("gland", "pz", "tz")}


def sheets(board):
    return {sheet.name: sheet for sheet in sections(board)[0].sheets}


def tex(*command):
    answer = subprocess.run([program(command[0]), *command[1:]], capture_output=True, text=True, errors="replace")
    assert answer.returncode == 0, answer.stdout[-1500:]
    return answer.stdout


@pytest.mark.parametrize("kind", ["IEEEtran", "llncs"])
def test_every_table_and_figure_fits_a_papers_class(kind, awkward_board):
    if not subprocess.run([program("kpsewhich"), f"{kind}.cls"], capture_output=True).stdout:
        program(f"{kind}.cls")
    for number, folder in enumerate((awkward_board, CLAIM_BOARDS[1])):
        copy = shutil.copytree(folder, Path(f"board{number}"))
        body = [rf"\input{{{path}}}\clearpage" for path in (copy / "methods.tex", *sorted(copy.glob("tables/*.tex")))]
        body += [rf"\noindent\includegraphics{{{path}}}\clearpage" for path in copy.glob("plots/*.pdf")]
        body += [rf"\bibliographystyle{{plain}}\bibliography{{{copy}/references}}"]
        start = rf"\documentclass{{{kind}}}\usepackage{{booktabs,graphicx}}\begin{{document}}"
        Path(f"paper{number}.tex").write_text("\n".join([start, *body, r"\end{document}"]))
        tex("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", f"paper{number}")
        assert "Warning--I didn't find" not in tex("bibtex", f"paper{number}")
        said = tex("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", f"paper{number}")
        assert not re.findall(r".*(?:Overfull|too large).*", said)


def test_the_whole_document_compiles(awkward_board):
    assert "Overfull" not in tex(
        "pdflatex", "-interaction=nonstopmode", "-draftmode", awkward_board / "leaderboard.tex"
    )


def test_names_stay_text_in_every_file(awkward_board):
    text = (awkward_board / "leaderboard.md").read_text()
    assert "<script>" not in text
    assert r"[red]x\|y\]\(z)" in text
    for path in (*awkward_board.rglob("*.tex"), awkward_board / "references.bib"):
        assert r"\input" not in path.read_text()
    for name in ("scores.csv", "leaderboard.csv"):
        lines = csv.reader((awkward_board / name).read_text().splitlines())
        assert not any(cell.startswith("=") for row in lines for cell in row)
    scores = read_board(awkward_board).scores
    assert set(scores["model"]) == set(scores["case"]) == set(NAMES)
    assert not pd.isna(scores["value"]).any()
    figures = {"home-fold-0-dsc-against-time", "home-to-away-fold-0-significance", "generalisation-datasets-gland"}
    assert figures < {path.stem for path in awkward_board.glob("plots/*.pdf")}


def test_by_default_the_seven_metrics_stand_with_zones_side_by_side():
    found = sheets(Board([record(name, around(mean), **ZONES) for name, mean in (("a", 0.9), ("b", 0.6))]))
    assert found["gland"].labels == ["Model", *SEVEN]
    assert found["pz-tz"].labels == ["Model", *(f"{metric} {zone}" for metric in SEVEN for zone in ("PZ", "TZ"))]
    assert {"HD95 (mm)", "Training (min)"} < set(found["distances-cost"].labels)
    # Every metric has the same value here, so the higher row is the best only where high is good.
    higher, lower = found["gland"].rows
    assert [cell.strong for cell in higher[1:]] == [True, False, True, False, False, True, True]
    assert [cell.mark == "*" for cell in lower[1:]] == [cell.strong for cell in higher[1:]]


def test_one_command_gives_cda_nets_table(cli):
    ladder = ["unet-1", "resunet", "raunet", "cdanet"]
    options = ["--models", ",".join(ladder), "--metrics", "DSC,rvd,sa,ur,or", "--spread", "sd", "--out", "board"]
    assert cli("leaderboard", CLAIM_BOARDS[1], "--tested-on", "promise12", *options).status == 0
    board = read_board(Path("board"))
    sheet, scores = (
        sheets(board)["gland"],
        board.scores.query("model == 'cdanet' and region == 'whole' and metric == 'sa'"),
    )
    assert (sheet.labels, [row[0].text for row in sheet.rows]) == (["Model", "DSC", "RVD", "SA", "UR", "OR"], ladder)
    assert sheet.rows[-1][3].inline == f"{scores['value'].mean():.3f} ± {scores['value'].std():.3f}"
    assert set(board.scores["model"]) == set(ladder)
    assert re.findall(r"@\w+\{(\w+)", Path("board/references.bib").read_text()) == [
        "litjens2014",
        "lu2020",
        "rubin1981",
    ]
    assert "10 scans of 10 patients" in Path("board/methods.tex").read_text()


def test_an_ablation_shows_each_rows_parts():
    parts = {"unet (batch=4)": (False, False), "unet-gn (batch=4)": (True, False), "mas-unet (batch=4)": (True, True)}
    records = [
        record(name, around(0.8), options={"group_norm": norm, "aspp": aspp, "width": 8}, **ZONES)
        for name, (norm, aspp) in parts.items()
    ]
    view = View.of(["unet", "unet-gn[batch=4]", "mas-unet"], ["dsc", "ppv"], ["pz", "tz"], None)
    sheet = sheets(Board([*records, record("fcn", around(0.8), **ZONES)], view=view))["ablation"]
    assert sheet.labels == ["Model", "group norm", "aspp", "DSC PZ", "DSC TZ", "PPV PZ", "PPV TZ"]
    assert {row[0].text: (row[1].text == "✓", row[2].text == "✓") for row in sheet.rows} == parts


def test_an_ablation_does_not_deny_another_design_a_part():
    options = {"a": {"residual": False}, "a2": {"residual": True}, "b": {"depth": 1}, "b2": {"depth": 2}}
    found = sheets(Board([record(name, around(0.8), options=own) for name, own in options.items()]))
    assert found["ablation-a"].labels == ["Model", "residual", "DSC"]
    assert [row[0].text for row in found["ablation-b"].rows] == ["b", "b2"]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"models": "unte"}, "unet"),
        ({"metrics": "dice"}, "dsc"),
        ({"structures": "pz"}, "gland"),
        ({"spread": "se"}, "sd"),
    ],
)
def test_a_wrong_choice_names_the_right_ones(choice, message):
    with pytest.raises(benchkit.InputError, match=message):
        benchkit.leaderboard(CLAIM_BOARDS[2], **choice)


def test_a_rows_name_may_hold_commas():
    records = [record(name, around(0.8)) for name in ("a (x=1, y=2)", "a", "b")]
    board = Board(records, view=View.of(["a (x=1", "y=2)", "b"], [], [], None))
    assert board.view.models == ("a (x=1, y=2)", "b")


def test_matrices_count_the_scans_left_out_of_each_cell():
    away = record("a", around(0.7), conditions={"test": AWAY}, left_out=("p", "q"), train_sites=("Z",))
    (datasets,) = matrix_sheets(Board([record("a", around(0.8)), away]).generalisation)
    assert [cell.aside for cell in datasets.only(["away", "home"]).rows[0]] == ["n = 20, 2 left out", "n = 20"]

    def source(site, cases):
        made = record(
            "a", [0.8] * len(cases), fold=site, cases=cases, conditions={"split": "source"}, train_sites=(site,)
        )
        infos = [info.model_copy(update={"site": info.case[0]}) for info in made.entry.cases]
        return type(made)(made.entry.model_copy(update={"cases": tuple(infos)}), made.scores)

    fits = [source("A", ["B1", "C1"]), source("B", ["A1", "C1", "C2"]), source("C", ["A1", "B1"])]
    (sites,) = matrix_sheets(Board(fits).generalisation)
    assert sites.headings == ["Model", "Trained on", "A", "B", "C"]
    assert [cell.aside or cell.text for cell in sites.rows[0]] == ["a", "A", "–", "n = 1", "n = 1, 1 left out"]

import io
import re
import shlex
from importlib.metadata import version

import pytest
from rich.console import Console

from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.render.terminal import print_board
from benchkit.plugins.registry import installed
from benchkit.study.study import as_list
from tests.helpers import quick_run
from tests.results import around, record


def printed(board, width):
    console = Console(file=io.StringIO(), width=width)
    print_board(board, console)
    return console.file.getvalue()


@pytest.mark.parametrize("width", [60, 80, 170])
def test_a_narrow_terminal_loses_no_metric_and_no_mark(width):
    options = {"advantages": ("pretrained", "detector"), "structures": ("gland", "pz", "tz")}
    text = printed(Board([record("cdanet (sequence=false)", around(0.9), **options)]), width)
    assert all(words in text for words in ("HD95 (mm)", "Sensitivity TZ", "false): pretrained, detector"))
    assert max(len(line) for line in text.splitlines() if "─" in line) <= width


def test_each_structure_names_its_own_leader():
    records = [record(name, around(mean), structures=("gland", "pz")) for name, mean in (("a", 0.9), ("b", 0.8))]
    records[0].scores.loc[records[0].scores["structure"] == "pz", "value"] = 0.1
    text = printed(Board(records), 170)
    assert re.findall(r"(?s)Ranks by DSC: (\w+).*?Δ is from (\w)", text) == [("gland", "a"), ("PZ", "b")]
    assert text.count("intervals are approximate") == 1


def test_a_lone_row_is_ranked_only_to_show_its_misses():
    lone = record("a", around(0.9))
    assert "Rank" not in printed(Board([lone]), 80)
    assert "Missed" in printed(Board([type(lone)(lone.entry, lone.scores.assign(status="missed"))]), 80)


def test_status_gives_folders_that_other_commands_take(cli, monkeypatch):
    case = quick_run(workspace="my runs").scores["case"][0]
    monkeypatch.setenv("COLUMNS", "30")
    state, profile, folder = shlex.split(cli("status", "--workspace", "my runs").out)
    assert (state, profile, folder.startswith("my runs/")) == ("done", "quick", True)
    assert cli("show", folder, case, "--out", "case.png").status == 0


def test_help_version_and_models(cli):
    assert "<bool>" not in cli("run", "--help").out
    assert not re.search(r"\.\.\.$", cli("--help").out.partition("Commands:")[2], re.MULTILINE)
    assert cli("--version").out == f"benchkit {version('prostate-benchkit')}\n"
    assert re.findall(r"^\S+", cli("models").out, re.MULTILINE) == list(installed())


def test_a_list_longer_than_any_file_name_is_split():
    names = [f"my_networks.py:Variant{number}" for number in range(20)]
    assert as_list(",".join(names)) == names

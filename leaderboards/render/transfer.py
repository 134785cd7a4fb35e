"""The tables of how models do away from their training data."""

import math
from typing import NamedTuple

import pandas as pd

from benchkit.leaderboards.analysis.generalisation import tested_away
from benchkit.leaderboards.render.cells import BLANK, Cell, Sheet, number, sheet_of
from benchkit.leaderboards.render.names import slug
from benchkit.leaderboards.render.notes import structure_name

SEEN = "†"
SEEN_NOTE = f"{SEEN} Scans from this site, or from one of this set's sites, were in training."
SITE_SOURCES = {"site": "the other sites", "kfold": "all sites", "file": "all sites"}


class Matrix(NamedTuple):
    """Lines of the generalisation frame, each with the `source` and the `target` of its cell."""

    title: str
    name: str
    lines: pd.DataFrame


def matrix_sheets(frame: pd.DataFrame) -> list[Sheet]:
    """Sources by targets: of datasets, and of each dataset's sites."""
    sheets = []
    for structure, own in frame.groupby("structure"):
        for matrix in _matrices(own):
            title = f"DSC {matrix.title}: {structure_name(str(structure))}"
            sheets.append(_matrix_sheet(title, slug(f"{matrix.name}-{structure}"), matrix.lines))
    return sheets


def _matrices(frame: pd.DataFrame) -> list[Matrix]:
    found = []
    whole = frame[frame["site"] == ""]
    sets = whole.groupby(["model", "train_set", "setting"]).filter(lambda own: own["away"].any())
    if len(sets):
        found.append(
            Matrix("across datasets", "datasets", sets.assign(source=sets["train_set"], target=sets["test_set"]))
        )
    for dataset, own in frame[(frame["site"] != "") & ~frame["away"].astype(bool)].groupby("test_set"):
        sites = own.groupby("model").filter(lambda lines: not lines["in_domain"].all())
        if len(sites):
            source = sites["split"].map(SITE_SOURCES).fillna(sites["train_set"].str.removeprefix(f"{dataset}: "))
            lines = sites.assign(source=source, target=sites["site"])
            found.append(Matrix(f"across the sites of {dataset}", f"sites-{dataset}", lines))
    return found


def _matrix_sheet(title: str, name: str, lines: pd.DataFrame) -> Sheet:
    rows = []
    is_unclear = (lines.groupby(["model", "source"])["setting"].nunique() > 1).any()
    is_unclear |= lines["setting"].str.partition(", ")[2].nunique() > 1
    for (model, source, setting), own in lines.groupby(["model", "source", "setting"]):
        cells = {"Model": Cell(model), "Trained on": Cell(f"{source} ({setting})" if is_unclear else source)}
        cells |= dict.fromkeys(sorted(set(lines["target"])), BLANK)
        for line in own.itertuples():
            counts = f"n = {line.n}" + (f", {line.left_out} left out" if line.left_out or line.away else "")
            cells[line.target] = number(line.dsc, ".3f")._replace(mark=SEEN if line.seen else "", aside=counts)
        rows.append(cells)
    notes = ["Each column is a test set, and n its patients. Scans that it shares with the training data are left out."]
    return sheet_of(title, rows, [*notes, *([SEEN_NOTE] if lines["seen"].any() else [])], name, keys=2)


def place_name(line: pd.Series) -> str:
    return f"{line['test_set']}: {line['site']}" if line["site"] else str(line["test_set"])


def generalisation_sheets(frame: pd.DataFrame) -> list[Sheet]:
    """One for each training set and structure that has been tested outside, or with a site left out."""
    sheets = []
    for (train, setting, structure), lines in tested_away(frame).groupby(
        ["train_set", "setting", "structure"], sort=False
    ):
        lines = lines.assign(place=lines.apply(place_name, axis=1))
        lines = lines.sort_values(["in_domain", "test_set", "site"], ascending=[False, True, True])
        uneven = lines.groupby("place")["n"].nunique() > 1
        by_model: dict[str, dict[str, Cell]] = {}
        for model, own in lines.groupby("model", sort=False):
            cells = by_model[str(model)] = {"Model": Cell(str(model))}
            for line in own.itertuples():
                count = f"n = {line.n}" if uneven[line.place] else ""
                cells[line.place] = number(line.dsc, ".3f")._replace(mark=SEEN if line.seen else "", aside=count)
                if not (line.site or line.in_domain or math.isnan(line.drop)):
                    cells[f"Drop on {line.test_set}"] = number(line.drop, "+z.3f")
            if len(sites := own[own["site"] != ""]):
                worst = sites.loc[sites["dsc"].idxmin()]
                cells["Worst site"] = number(worst["dsc"], ".3f")._replace(aside=f"({worst['place']})")
        headings = sorted(dict.fromkeys(h for cells in by_model.values() for h in cells), key="Worst site".__eq__)
        body = [[cells.get(heading, BLANK) for heading in headings] for cells in by_model.values()]
        title = f"DSC and its drop: {structure_name(structure)}, trained on {train} ({setting})"
        sheets.append(Sheet(title, headings, body, _generalisation_notes(lines), slug(f"drop-{train}-{structure}")))
    return sheets


def _generalisation_notes(lines: pd.DataFrame) -> list[str]:
    sizes = lines.groupby("place", sort=False)["n"].unique()
    counts = "; ".join(f"{place} ({' or '.join(map(str, sorted(n)))})" for place, n in sizes.items())
    notes = [
        f"Each figure is a mean over the patients of all the folds that its model has: {counts}.",
        "A drop is from the model's cross-validated DSC, and appears once that is on the board. Within a dataset it "
        "is over the same patients, and on another dataset it is of the same fits.",
    ]
    partial = lines[(lines["site"] == "") & ~lines["in_domain"] & lines["drop_n"].between(1, lines["n"] - 1)]
    notes += [
        f"The drop of {x.model} is over the {x.drop_n} patients who have both scores." for x in partial.itertuples()
    ]
    return [SEEN_NOTE, *notes] if lines["seen"].any() else notes

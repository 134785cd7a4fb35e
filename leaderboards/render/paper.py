"""The tables of a manuscript: scores, distances and cost, differences, and the parts that each row has."""

import math
from collections.abc import Sequence

from pydantic import JsonValue

from benchkit.common.errors import counted
from benchkit.leaderboards.analysis.metrics import DISTANCES, METRICS, RANKED_BY
from benchkit.leaderboards.analysis.parts import families, parts_by_row
from benchkit.leaderboards.analysis.ranking import Ranking
from benchkit.leaderboards.analysis.view import View
from benchkit.leaderboards.render.cells import BLANK, Cell, Sheet, number, p_value, sheet_of, span
from benchkit.leaderboards.render.names import slug
from benchkit.leaderboards.render.notes import comparison_notes, structure_name
from benchkit.study.rows import typed

DIFFERS = "*"
MARKED = "‡"
HAS = "✓"
COSTS = {
    "Parameters (M)": ("parameters", 1e6, ".2f"),
    "Training (min)": ("train_seconds", 60, ".1f"),
    "Seconds a scan": ("seconds_per_volume", 1, ".2f"),
    "Memory (GB)": ("peak_memory_mb", 1024, ".2f"),
}


def paper_sheets(ranking: Ranking, view: View) -> list[Sheet]:
    groups = structure_groups(ranking, view)
    if not groups:
        return []
    sheets = [scores_sheet(ranking, view, structures) for structures in groups]
    sheets.append(distances_sheet(ranking, view, groups[0]))
    sheets += [differences_sheet(ranking, structure) for structures in groups for structure in structures]
    return sheets


def structure_groups(ranking: Ranking, view: View) -> list[list[str]]:
    """The structures that stand side by side in each table."""
    found = [structure for structure, region in ranking.views if region == "whole"]
    if view.structures:
        return list(filter(None, [[structure for structure in view.structures if structure in found]]))
    return list(filter(None, ([s for s in found if s == "gland"], [s for s in found if s != "gland"])))


def row_order(ranking: Ranking, view: View, structure: str, region: str = "whole") -> list[str]:
    """As `--models` gave them, or else best first. A second reader comes last."""
    rows = {row.name: row for row in ranking.table.complete}
    ranked = ranking.comparison(structure, region).names
    if view.models:
        ranked = sorted(ranked, key=lambda name: view.models.index(rows[name].entry.model))
    scored = (name for name in rows if (name, structure, region, RANKED_BY) in ranking.lines)
    return [*ranked, *(name for name in scored if rows[name].entry.kind == "reader")]


def metric_cells(ranking: Ranking, view: View, names: Sequence[str], *key: str) -> list[Cell]:
    """A column of means with their spread. The best is strong, and those that differ from the reference are marked."""
    metric, comparison = METRICS[key[2]], ranking.comparison(*key)
    form, compared = f"z.{metric.digits}f", metric.best is not None and len(comparison.names) > 1
    best = format(ranking.figures(comparison.names[0], *key)["mean"], form) if compared else ""
    differing, cells = comparison.differing if compared else set(), []
    for name in names:
        if not (figures := ranking.figures(name, *key)):
            cells.append(BLANK)
            continue
        text = format(figures["mean"], form)
        aside = f"± {figures['sd']:{form}}" if view.spread == "sd" else span(figures["low"], figures["high"], form).text
        strong, mark = text == best and name in comparison.names, DIFFERS if name in differing else ""
        cells.append(Cell(text, figures["mean"], strong, mark, aside if figures["n"] > 1 else ""))
    return cells


def scores_sheet(ranking: Ranking, view: View, structures: Sequence[str]) -> Sheet:
    sheet = _metrics_sheet(ranking, view, structures, view.shown_metrics)
    marks = {row.name: own for row in ranking.table.ranked if (own := ranking.table.marks(row))}
    for line in (line for line in sheet.rows if line[0].text in marks):
        is_external = marks[line[0].text] == ["external"]
        line[0] = line[0]._replace(aside="[external]") if is_external else line[0]._replace(mark=MARKED)
    if listed := [f"{name}: {', '.join(own)}" for name, own in marks.items() if own != ["external"]]:
        sheet.notes.append(f"{MARKED} {'; '.join(listed)}.")
    sheet.title, sheet.name = f"Scores: {' and '.join(map(structure_name, structures))}", "-".join(structures)
    return sheet


def distances_sheet(ranking: Ranking, view: View, structures: Sequence[str]) -> Sheet:
    sheet = _metrics_sheet(ranking, view, structures, DISTANCES)
    costs = {row.name: row.cost for row in ranking.table.complete}
    if any(costs.values()):
        sheet.headings += COSTS
        sheet.groups += [""] * len(COSTS) if sheet.groups else []
        for line in sheet.rows:
            cost = costs[line[0].text]
            line += [number(cost.get(key, math.nan) / unit, form) for key, unit, form in COSTS.values()]
        sheet.notes.append("Cost is of one fit.")
    sheet.title, sheet.name = f"Distances and cost: {' and '.join(map(structure_name, structures))}", "distances-cost"
    return sheet


def difference_cells(ranking: Ranking, structure: str, region: str) -> dict[str, dict[str, Cell]]:
    """By ranked row, best first."""
    comparison, lines = ranking.comparison(structure, region), {}
    seeds = {row.name: len(row.seeds) for row in ranking.table.ranked}
    for found in comparison.rows.itertuples():
        name = str(found.Index)
        rank = Cell(f"{found.rank:.0f}", found.rank, mark=" ≈" if found.tied else "")
        cells = {"Model": Cell(name), "Rank": rank._replace(aside=span(found.rank_low, found.rank_high, "d").text)}
        cells |= dict.fromkeys(("Δ DSC", "p", "p, all pairs") if len(seeds) > 1 else (), BLANK)
        if name != comparison.reference:
            interval = span(found.difference_low, found.difference_high, "+z.3f").text
            cells["Δ DSC"] = number(found.difference, "+z.3f")._replace(aside=interval)
            cells |= {"p": p_value(found.p), "p, all pairs": p_value(found.p_all_pairs)}
        if max(seeds.values()) > 1:
            spread = ranking.seed_spread(name, structure, region, RANKED_BY)
            cells |= {"Seeds": number(seeds[name], "d"), "Seed SD": number(spread, ".3f")}
        for status in ("missed", "spurious"):
            cells[status.capitalize()] = number(ranking.counts.get((name, structure, region, status), 0), "d")
        lines[name] = cells
    return lines


def differences_sheet(ranking: Ranking, structure: str) -> Sheet:
    lines = list(difference_cells(ranking, structure, "whole").values())
    notes = comparison_notes(ranking.comparison(structure, "whole"))
    if len(lines) > 1:
        notes.append("p is corrected for it against the rest. A rank's interval is what the tests leave open.")
    sheet = sheet_of(f"Ranks by DSC: {structure_name(structure)}", lines, notes, f"{structure}-ranks")
    sheet.ranks = True
    return sheet


def ablation_sheets(ranking: Ranking, view: View) -> list[Sheet]:
    """Where there are several, each is called after its plainest row."""
    groups = structure_groups(ranking, view)
    if not groups:
        return []
    found = {min(parts, key=len): parts for parts in map(parts_by_row, families(ranking.table)) if parts}
    sheets = []
    for name in sorted(found):
        sheets.append(sheet := _ablation_sheet(ranking, view, groups[-1], found[name]))
        if len(found) > 1:
            sheet.title, sheet.name = f"{sheet.title}: {name} and its variants", f"{sheet.name}-{slug(name)}"
    return sheets


def _ablation_sheet(
    ranking: Ranking, view: View, structures: Sequence[str], parts: dict[str, dict[str, JsonValue]]
) -> Sheet:
    sheet = _metrics_sheet(ranking, view, structures, view.metrics or (RANKED_BY,))
    headings = [name.replace("_", " ") for name in next(iter(parts.values()))]
    rows = [[name, *map(_part, parts[name.text].values()), *rest] for name, *rest in sheet.rows if name.text in parts]
    above = ["", *[""] * len(headings), *sheet.groups[1:]] if sheet.groups else []
    if len(rows) < len(sheet.rows):
        sheet.notes.append("That best is of the whole ranking, so it may not be among these rows.")
    return Sheet("Ablation", ["Model", *headings, *sheet.headings[1:]], rows, sheet.notes, "ablation", above)


def _part(value: JsonValue) -> Cell:
    if isinstance(value, bool) or not value:
        return Cell(HAS) if value else BLANK
    return Cell(typed(value))


def _metrics_sheet(ranking: Ranking, view: View, structures: Sequence[str], metrics: Sequence[str]) -> Sheet:
    """Each metric's structures stand side by side."""
    names = list(dict.fromkeys(name for structure in structures for name in row_order(ranking, view, structure)))
    keys = [(structure, "whole", metric) for metric in metrics for structure in structures]
    columns = [[Cell(name) for name in names], *(metric_cells(ranking, view, names, *key) for key in keys)]
    headings, groups = [METRICS[key[2]].heading for key in keys], []
    if len(structures) > 1:
        headings, groups = [structure_name(key[0]) for key in keys], ["", *headings]
    rows = [list(line) for line in zip(*columns, strict=True)]
    return Sheet("", ["Model", *headings], rows, column_notes(ranking, view, structures), groups=groups)


def column_notes(ranking: Ranking, view: View, structures: Sequence[str], region: str = "whole") -> list[str]:
    counts = {structure_name(one): len(ranking.comparison(one, region).patients) for one in structures}
    patients = counted(max(counts.values()), "patient")
    if len(set(counts.values())) > 1:
        patients = f"patients ({', '.join(f'{count} for {name}' for name, count in counts.items())})"
    notes = [f"Means over {patients}, with {'standard deviations' if view.spread == 'sd' else '95% intervals'}."]
    if len(names := [row.name for row in ranking.table.ranked]) > 1:
        reference = ranking.focus if ranking.focus in names else "it"
        notes.append(f"Bold is a column's best, and {DIFFERS} differs from {reference} at 5%, after Holm's correction.")
    return notes

"""Which figures each of the board's tables shows."""

import math
from collections.abc import Sequence
from importlib.resources import files

import pandas as pd

from benchkit.leaderboards.analysis.confidence import failure_ranking
from benchkit.leaderboards.analysis.generalisation import tested_away
from benchkit.leaderboards.analysis.metrics import METRICS, RANKED_BY, REGIONS
from benchkit.leaderboards.analysis.ranking import Ranking
from benchkit.leaderboards.analysis.tables import HEADLINE, Row, Table
from benchkit.leaderboards.render.cells import BLANK, Cell, Sheet, number, p_value, span
from benchkit.leaderboards.render.notes import comparison_notes

MAIN_METRICS = ("hd95", "assd", "nsd", "arvd")
WORST_CASES = 5


def row_name(table: Table, row: Row) -> str:
    marks = table.marks(row)
    return f"{row.name} [{', '.join(marks)}]" if marks else row.name


def ranking_sheet(ranking: Ranking, structure: str, region: str, metrics: Sequence[str] = MAIN_METRICS) -> Sheet:
    comparison = ranking.comparison(structure, region)
    rows = {row.name: row for row in ranking.table.rows}
    readers = [
        name
        for name, row in rows.items()
        if row.entry.kind == "reader" and (name, structure, region, RANKED_BY) in ranking.summary.index
    ]
    several_seeds = any(len(row.seeds) > 1 for row in ranking.table.ranked)
    later = [*(METRICS[metric].heading for metric in metrics), "Missed", "Spurious"]
    lines: list[dict[str, Cell]] = []
    for name in [*comparison.rows.index, *readers]:
        dsc = ranking.summary.loc[name, structure, region, RANKED_BY]
        cells = {"Rank": BLANK, "Model": Cell(row_name(ranking.table, rows[name])), "DSC": number(dsc["mean"], ".3f")}
        cells |= {"95% CI": span(dsc["low"], dsc["high"], ".3f"), "SD": number(dsc["sd"], ".3f")}
        cells |= {"Median": number(dsc["median"], ".3f"), "n": number(dsc["n"], ".0f")}
        if several_seeds:
            cells["Seeds"] = number(len(rows[name].seeds), "d")
            cells["Seed SD"] = number(ranking.seed_spread.get((name, structure, region)), ".3f")
        for metric in metrics:
            mean = ranking.table.means.get((name, structure, region, metric))
            cells[METRICS[metric].heading] = number(mean, f".{METRICS[metric].digits}f")
        for status in ("missed", "spurious"):
            cells[status.capitalize()] = number(ranking.counts.get((name, structure, region, status), 0), "d")
        if name not in readers:
            found = comparison.rows.loc[name]
            cells["Rank"] = Cell(f"{found['rank']:.0f}{' ≈' if found['tied'] else ''}", float(found["rank"]))
            cells["DSC"] = number(dsc["mean"], ".3f", strong=found["rank"] == 1)
            cells["Rank CI"] = span(found["rank_low"], found["rank_high"], ".0f")
            if name != comparison.reference:
                cells["Δ DSC"] = number(found["difference"], "+.3f")
                cells["Δ CI"] = span(found["difference_low"], found["difference_high"], "+.3f")
                cells |= {"p": p_value(found["p"]), "p, all pairs": p_value(found["p_all_pairs"])}
        lines.append(cells)
    found_headings = list(dict.fromkeys(heading for cells in lines for heading in cells))
    headings = sorted(found_headings, key=lambda heading: heading in later)  # all on DSC comes first
    body = [[cells.get(heading, BLANK) for heading in headings] for cells in lines]
    return Sheet(f"{structure}, {region}", headings, body, comparison_notes(comparison))


def region_sheet(ranking: Ranking) -> Sheet:
    """Mean DSC for every structure and region side by side."""
    views = ranking.views
    headings = ["Model", *(region if len(views) <= len(REGIONS) else f"{part} {region}" for part, region in views)]
    means = ranking.table.means
    body = [
        [Cell(row.name), *(number(means.get((row.name, *view, RANKED_BY)), ".3f") for view in views)]
        for row in ranking.table.ranked
    ]
    return Sheet("DSC by region", headings, body)


def cost_sheet(ranking: Ranking) -> Sheet:
    columns = {
        "Parameters (M)": ("parameters", 1e6, ".2f"),
        "Slices": ("slices", 1, ",.0f"),
        "Steps": ("steps", 1, ",.0f"),
        "Training (min)": ("train_seconds", 60, ".1f"),
        "Seconds a volume": ("seconds_per_volume", 1, ".2f"),
        "Peak memory (GB)": ("peak_memory_mb", 1024, ".2f"),
    }
    body = [
        [
            Cell(row.name),
            *(number(row.cost.get(key, math.nan) / unit, form) for key, unit, form in columns.values()),
            Cell(", ".join(ranking.table.marks(row)) or "–"),
            Cell(row.entry.environment.get("hardware", "–")),
        ]
        for row in ranking.table.ranked
        if row.cost
    ]
    return Sheet("Cost of one fit", ["Model", *columns, "Marks", "Hardware"], body)


def confidence_sheet(ranking: Ranking) -> Sheet:
    found = failure_ranking(ranking.table)
    body = [
        [Cell(str(name)), number(n, ".0f"), *(number(x, ".3f") for x in rest)] for name, n, *rest in found.itertuples()
    ]
    notes = [
        "Spearman's correlation is of each gland mask's confidence with its DSC. AURC is the mean of 1 – DSC among "
        "the surest masks, over every share that might be kept. Lower is better: the best is that of a perfect order, "
        "and the blind one that of a random order."
    ]
    return Sheet(
        "How well confidence finds failures", ["Model", "Masks", "Spearman", "AURC", "Best", "Blind"], body, notes
    )


def figures_sheet(ranking: Ranking) -> Sheet:
    """The figures that methods report of themselves, as means over patients."""
    own = [(key[0], key[3], mean) for key, mean in ranking.table.means.items() if key[3] not in METRICS]
    table = pd.DataFrame(own, columns=["row", "figure", "mean"]).pivot(index="figure", columns="row", values="mean")
    body = [[Cell(str(name)), *(number(mean, ".3f") for mean in means)] for name, means in table.iterrows()]
    return Sheet("Methods' own figures, mean a patient", ["Figure", *map(str, table.columns)], body)


def worst_sheet(ranking: Ranking) -> Sheet:
    dsc = ranking.dsc(*HEADLINE[:2])
    sites = {case.patient: case.site for case in ranking.table.cases.values()}
    body = [
        [
            Cell(patient),
            Cell(sites[patient] or "–"),
            number(mean, ".3f"),
            *(
                cell
                for row in (dsc[patient].idxmin(), dsc[patient].idxmax())
                for cell in (number(dsc.loc[row, patient], ".3f"), Cell(row))
            ),
        ]
        for patient, mean in dsc.mean().nsmallest(WORST_CASES).items()
    ]
    return Sheet("Worst cases", ["Patient", "Site", "Mean DSC", "Lowest", "by", "Highest", "by"], body)


def detail_sheets(ranking: Ranking) -> list[Sheet]:
    if not ranking.views:
        return []
    sheets = (
        region_sheet(ranking),
        cost_sheet(ranking),
        confidence_sheet(ranking),
        figures_sheet(ranking),
        worst_sheet(ranking),
    )
    return [sheet for sheet in sheets if sheet.rows]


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
        by_model: dict[str, dict[str, Cell]] = {}
        for model, own in lines.groupby("model", sort=False):
            cells = by_model[str(model)] = {"Model": Cell(str(model))}
            for line in own.itertuples():
                cells[line.place] = Cell(f"{line.dsc:.3f}{' †' if line.seen else ''}", line.dsc)
                if not (line.site or line.in_domain or math.isnan(line.drop)):
                    cells[f"Drop on {line.test_set}"] = number(line.drop, "+z.3f")
            if len(sites := own[own["site"] != ""]):
                worst = sites.loc[sites["dsc"].idxmin()]
                cells["Worst site"] = Cell(f"{worst['dsc']:.3f} ({worst['place']})", worst["dsc"])
        headings = sorted(dict.fromkeys(h for cells in by_model.values() for h in cells), key="Worst site".__eq__)
        body = [[cells.get(heading, BLANK) for heading in headings] for cells in by_model.values()]
        sheets.append(
            Sheet(f"{structure} DSC, trained on {train} ({setting})", headings, body, _generalisation_notes(lines))
        )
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
    seen = ["† Scans from this site, or from one of this set's sites, were in training."]
    return seen + notes if lines["seen"].any() else notes


def papers_sheet() -> Sheet:
    with files("benchkit.leaderboards.render").joinpath("papers.csv").open(encoding="utf-8") as file:
        figures = pd.read_csv(file, dtype=str, keep_default_na=False)
    notes = [
        "These were measured by others, on other splits and at other sizes, and are never ranked with ours.",
        "nnU-Net scores a spurious structure as 0, whereas our PZ means leave out the two MSD cases with no PZ.",
        "The CDA-Net paper's OR and UR do not fit its own formulas, and its RVD appears to be the size of the "
        "mean signed RVD, so none of the three is comparable with ours.",
    ]
    body = [[Cell(text) for text in line] for line in figures.itertuples(index=False)]
    return Sheet("Figures from papers", list(figures.columns), body, notes)


def whole_sheets(ranking: Ranking) -> list[Sheet]:
    return [ranking_sheet(ranking, *view) for view in ranking.views if view[1] == "whole"]

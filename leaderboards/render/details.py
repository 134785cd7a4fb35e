"""The tables that stand behind a manuscript's: regions, confidence, the worst cases, and others' figures."""

from importlib.resources import files

import pandas as pd

from benchkit.leaderboards.analysis.confidence import failure_ranking
from benchkit.leaderboards.analysis.metrics import METRICS, RANKED_BY, REGIONS
from benchkit.leaderboards.analysis.ranking import Ranking
from benchkit.leaderboards.analysis.tables import HEADLINE
from benchkit.leaderboards.render.cells import Cell, Sheet, number
from benchkit.leaderboards.render.notes import structure_name

WORST_CASES = 5


def region_sheet(ranking: Ranking) -> Sheet:
    """Mean DSC for every structure and region side by side."""
    views = ranking.views
    body = [
        [Cell(row.name), *(number(ranking.figures(row.name, *view, RANKED_BY).get("mean"), ".3f") for view in views)]
        for row in ranking.table.ranked
    ]
    groups = ["", *(structure_name(structure) for structure, _ in views)] if len(views) > len(REGIONS) else []
    return Sheet("DSC by region", ["Model", *(region for _, region in views)], body, name="regions", groups=groups)


def training_sheet(ranking: Ranking) -> Sheet:
    body = [
        [
            Cell(row.name),
            *(number(row.cost.get(key), ",.0f") for key in ("slices", "steps")),
            Cell(row.entry.environment.get("hardware", "–")),
        ]
        for row in ranking.table.ranked
        if row.cost
    ]
    return Sheet("Training of one fit", ["Model", "Slices", "Steps", "Hardware"], body, name="training")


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
        "How well confidence finds failures",
        ["Model", "Masks", "Spearman", "AURC", "Best", "Blind"],
        body,
        notes,
        "confidence",
    )


def figures_sheet(ranking: Ranking) -> Sheet:
    """The figures that methods report of themselves, as means over patients."""
    own = [(key[0], key[3], ranking.figures(*key)["mean"]) for key in ranking.lines if key[3] not in METRICS]
    table = pd.DataFrame(own, columns=["row", "figure", "mean"]).pivot(index="figure", columns="row", values="mean")
    body = [[Cell(str(name)), *(number(mean, ".3f") for mean in means)] for name, means in table.iterrows()]
    return Sheet("Methods' own figures, mean a patient", ["Figure", *map(str, table.columns)], body, name="figures")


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
    sheet = Sheet("Worst cases", ["Patient", "Site", "Mean DSC", "Lowest", "by", "Highest", "by"], body, name="worst")
    return sheet if len(dsc) > 1 else sheet.columns(range(3))


def detail_sheets(ranking: Ranking) -> list[Sheet]:
    if not ranking.views:
        return []
    sheets = (
        region_sheet(ranking),
        training_sheet(ranking),
        confidence_sheet(ranking),
        figures_sheet(ranking),
        worst_sheet(ranking),
    )
    return [sheet for sheet in sheets if sheet.rows]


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
    return Sheet("Figures from papers", list(figures.columns), body, notes, "papers")

"""A board as Markdown, as LaTeX and on a terminal. Each escapes what it is given."""

import re
from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from leaderboards.board import Board
from leaderboards.notes import provenance, table_notes
from leaderboards.ranking import Ranking
from leaderboards.sheets import Sheet, detail_sheets, figures_sheet, generalisation_sheets, papers_sheet, ranking_sheet

# In order of importance: a narrow terminal shows only the first few.
TERMINAL_COLUMNS = (
    "Rank",
    "Model",
    "DSC",
    "95% CI",
    "HD95 (mm)",
    "Missed",
    "Seed SD",
    "Δ DSC",
    "p",
    "n",
    "SD",
    "ASSD (mm)",
    "Spurious",
)
LATEX_SIGNS = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "-": "{-}", "–": "--"},
    **{"≈": r"$\approx$", "Δ": r"$\Delta$", "→": r"$\rightarrow$", "·": r"$\cdot$", "†": r"\dag{}", "…": r"\dots{}"},
}
LATEX_LETTERS = re.compile("[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĆćČčŁłŃńŚśŠšŹ-ž]")  # what plain pdflatex can set


def whole_sheets(ranking: Ranking) -> list[Sheet]:
    return [ranking_sheet(ranking, *view) for view in ranking.views if view[1] == "whole"]


def sections(board: Board) -> Iterator[tuple[str, list[Sheet], list[str]]]:
    for ranking in board.rankings:
        yield ranking.table.title, whole_sheets(ranking) + detail_sheets(ranking), table_notes(ranking.table)
    if sheets := generalisation_sheets(board.generalisation):
        yield "Generalisation", sheets, []


def plain(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def markdown_text(text: str) -> str:
    text = plain(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*_|$~#]|\](?=[(\[:]))", r"\\\1", text).replace("](", "]\\(")


def markdown_sheet(sheet: Sheet) -> str:
    lines = [[markdown_text(heading) for heading in sheet.headings]]
    lines.append([":--" if sheet.is_text(column) else "--:" for column in range(len(sheet.headings))])
    lines += [[f"**{c.text}**" if c.strong else markdown_text(c.text) for c in row] for row in sheet.rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown(board: Board) -> str:
    def bullets(lines: list[str]) -> str:
        return "\n".join(f"- {markdown_text(line)}" for line in lines)

    blocks = ["# Leaderboard", *(f"> {markdown_text(note)}" for note in board.notes)]
    for title, sheets, notes in [*sections(board), ("For reference", [papers_sheet()], [])]:
        blocks += [f"## {markdown_text(title)}", bullets(notes)]
        for sheet in sheets:
            blocks += [f"### {markdown_text(sheet.title)}", markdown_sheet(sheet), bullets(sheet.notes)]
    blocks.append("## How this board was made")
    for heading, lines in provenance(board.tables).items():
        blocks += [f"### {heading}", bullets(lines)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def latex_text(text: str) -> str:
    return "".join(
        LATEX_SIGNS.get(sign) or (sign if LATEX_LETTERS.match(sign) else f"(U+{ord(sign):04X})") for sign in plain(text)
    )


def latex_sheet(title: str, sheet: Sheet, notes: list[str]) -> str:
    alignment = "".join("l" if sheet.is_text(column) else "r" for column in range(len(sheet.headings)))
    rows = [[rf"\textbf{{{c.text}}}" if c.strong else latex_text(c.text) for c in row] for row in sheet.rows]
    heading, *body = (" & ".join(row) + r" \\" for row in [list(map(latex_text, sheet.headings)), *rows])
    lines = [r"\begin{table}[!htbp]\centering", rf"\caption{{{latex_text(f'{title}: {sheet.title}')}}}\smallskip"]
    lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%", rf"\begin{{tabular}}{{{alignment}}}"]
    lines += [r"\toprule", heading, r"\midrule", *body, r"\bottomrule", r"\end{tabular}}"]
    lines += [rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {latex_text(' '.join(notes))}}}", r"\end{table}"]
    return "\n".join(lines)


def latex(board: Board) -> str:
    """A whole document, from which each `table` can be copied into a paper."""
    blocks = [
        "\\documentclass{article}\n\\usepackage[a4paper,landscape,margin=15mm]{geometry}\n"
        "\\usepackage{booktabs,graphicx}\n\\begin{document}"
    ]
    for title, sheets, notes in [*sections(board), ("For reference", [papers_sheet()], [])]:
        blocks += [rf"\section*{{{latex_text(title)}}}", latex_text(" ".join([*board.notes, *notes]))]
        blocks += [*(latex_sheet(title, sheet, sheet.notes) for sheet in sheets), r"\clearpage"]
    return "\n\n".join([*blocks, r"\end{document}"]) + "\n"


def grid(sheet: Sheet) -> Grid:
    table = Grid(
        title=Text(plain(sheet.title)), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False
    )
    for column, heading in enumerate(sheet.headings):
        table.add_column(Text(plain(heading)), justify="left" if sheet.is_text(column) else "right", overflow="fold")
    for row in sheet.rows:
        table.add_row(*(Text(plain(cell.text), style="bold" if cell.strong else "") for cell in row))
    return table


def print_board(board: Board, console: Console) -> None:
    def show(sheets: list[Sheet], notes: list[str]) -> None:
        for sheet in sheets:
            console.print(grid(sheet), "")
        for note in dict.fromkeys([*(note for sheet in sheets for note in sheet.notes), *notes]):
            console.print(Text(plain(note), style="dim"), soft_wrap=True)

    show([], board.notes)
    for ranking in board.rankings:
        console.print(Text(f"\n{plain(ranking.table.title)}", style="bold"), soft_wrap=True)
        sheets = [_fitted(sheet, console) for sheet in whole_sheets(ranking)]
        sheets += [sheet for sheet in (figures_sheet(ranking),) if sheet.rows]
        show(sheets, table_notes(ranking.table))
    if sheets := generalisation_sheets(board.generalisation):
        console.print(Text("\nGeneralisation", style="bold"))
        show([_turned(sheet) for sheet in sheets], [])


def _fitted(sheet: Sheet, console: Console) -> Sheet:
    unlimited = console.options.update_width(10_000)
    for count in range(len(TERMINAL_COLUMNS), 3, -1):
        narrower = sheet.only(TERMINAL_COLUMNS[:count])
        if console.measure(grid(narrower), options=unlimited).maximum <= console.width:
            break
    return narrower


def _turned(sheet: Sheet) -> Sheet:
    """Sites down the page, when they outnumber the models."""
    if len(sheet.headings) <= len(sheet.rows) + 1:
        return sheet
    names, *columns = zip(*sheet.rows, strict=True)
    rows = [
        [names[0]._replace(text=heading), *cells] for heading, cells in zip(sheet.headings[1:], columns, strict=True)
    ]
    return Sheet(sheet.title, ["Tested on", *(name.text for name in names)], rows, sheet.notes)

"""A board as LaTeX: a file for each table, and a document that shows them all."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from benchkit.common.plain import plain
from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.render.bibliography import keys_of
from benchkit.leaderboards.render.cells import Cell, Sheet
from benchkit.leaderboards.render.contents import Section
from benchkit.leaderboards.render.latex_text import latex_text
from benchkit.leaderboards.render.methods import methods_paragraphs
from benchkit.leaderboards.render.names import distinct

LINE_CHARACTERS = 100  # that a table may have across, so that it needs little shrinking for a page of LNCS
SHRINKABLE = 0.15  # of a line: a table that is over by less is shrunk, and not split
TEXT_CHARACTERS = 22  # past which a column of text wraps
TEXT_EMS = 11  # so that as many of the widest letters fit on one of its lines
# Shrinks what is still too wide or too tall, and enlarges nothing.
FIT = (
    r"\resizebox*{!}{\ifdim\totalheight>.72\textheight.72\textheight\else\totalheight\fi}{%",
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
)


def latex_tables(sections: Sequence[Section]) -> dict[str, str]:
    """By file name. Each needs `booktabs` and `graphicx`."""
    sheets = [(section, sheet) for section in sections for sheet in (*section.sheets, *section.details)]
    names = distinct([f"{section.name}-{sheet.name}" for section, sheet in sheets])
    return {name: _table(name, *pair) for name, pair in zip(names, sheets, strict=True)}


def latex(sections: Sequence[Section], tables: Mapping[str, str]) -> str:
    """A document that is whole in itself, from the sections' `latex_tables`."""
    blocks = [
        "\\documentclass{article}\n\\usepackage[a4paper,margin=20mm]{geometry}\n"
        "\\usepackage{booktabs,graphicx}\n\\begin{document}\\raggedright"
    ]
    remaining = iter(tables.values())
    for section in sections:
        blocks += [rf"\section*{{{latex_text(section.title)}}}", latex_text(" ".join(section.notes))]
        blocks += [*(next(remaining).strip() for _ in (*section.sheets, *section.details)), r"\clearpage"]
    return "\n\n".join([*filter(None, blocks), r"\end{document}"]) + "\n"


def methods_latex(board: Board) -> str:
    """It cites the keys of `references.bib`."""

    def cited(text: str, citation: str) -> str:
        keys = ",".join(keys_of(citation))
        return latex_text(text) + (rf"~\cite{{{keys}}}" if keys else "")

    paragraphs = ("".join(cited(*part) for part in parts) for parts in methods_paragraphs(board))
    return "\n\n".join(rf"\begin{{sloppypar}}{text}\end{{sloppypar}}" for text in paragraphs) + "\n"


def _table(name: str, section: Section, sheet: Sheet) -> str:
    panels = _fitting_panels(sheet)
    lines = [r"\begin{table*}[!htbp]\centering", rf"\caption{{{latex_text(f'{sheet.title} ({section.title}).')}}}"]
    lines += [rf"\label{{tab:{name}}}", r"\footnotesize\setlength{\tabcolsep}{3pt}", *FIT, r"\begin{tabular}{@{}l@{}}"]
    lines += ["\\\\\n\\noalign{\\smallskip}\n".join("\n".join(_tabular(panel)) for panel in panels), r"\end{tabular}}}"]
    if sheet.notes:
        lines.append(
            rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize\raggedright {latex_text(' '.join(sheet.notes))}}}"
        )
    return "\n".join([*lines, r"\end{table*}"]) + "\n"


def _fitting_panels(sheet: Sheet) -> list[Sheet]:
    if all(map(sheet.is_text, range(len(sheet.headings)))):
        return [sheet]
    widths = [_characters(sheet, column) + 1 for column in range(len(sheet.headings))]
    room = max(LINE_CHARACTERS - sum(widths[: sheet.keys]), LINE_CHARACTERS / 2)
    return sheet.panels(max(1, math.ceil(sum(widths[sheet.keys :]) / room - SHRINKABLE)))


def _characters(sheet: Sheet, column: int) -> float:
    cells = [max(len(row[column].text) + 1, 0.68 * len(row[column].aside)) for row in sheet.rows]
    return min(TEXT_CHARACTERS, max(*cells, *map(len, sheet.headings[column].split()), 0))


def _tabular(sheet: Sheet) -> Iterator[str]:
    columns = range(len(sheet.headings))
    wraps = [sheet.is_text(n) and any(len(row[n].text) > TEXT_CHARACTERS for row in sheet.rows) for n in columns]
    is_left = [sheet.is_text(n) and (n < sheet.keys or any(len(r[n].text) > 4 for r in sheet.rows)) for n in columns]
    yield rf"\begin{{tabular}}{{{''.join('l' if left else 'c' for left in is_left)}}}"
    yield r"\toprule"
    if any(sheet.groups):
        yield _line(rf"\multicolumn{{{count}}}{{c}}{{{latex_text(group)}}}" for group, count in sheet.spans)
        first = 1
        for group, count in sheet.spans:
            yield from [rf"\cmidrule(lr){{{first}-{first + count - 1}}}"] if group else []
            first += count
    yield _line(_stacked(map(latex_text, re.split(r"(?<=.{5}) ", plain(text))), "b") for text in sheet.headings)
    yield r"\midrule"
    for row in sheet.rows:
        yield _line(map(_cell, row, wraps))
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _line(cells: Iterator[str]) -> str:
    return " & ".join(cells) + r" \\"


def _stacked(lines: Iterator[str], position: str) -> str:
    first, *others = lines
    joined = r"\\".join([first, *others])
    return rf"\begin{{tabular}}[{position}]{{@{{}}c@{{}}}}{joined}\end{{tabular}}" if others else first


def _cell(cell: Cell, wraps: bool) -> str:
    mark = rf"\textsuperscript{{{latex_text(cell.mark)}}}" if cell.mark else ""
    if cell.value is None:
        text = latex_text(cell.text, longest=TEXT_EMS if wraps else len(cell.text)) + mark
        text += f" {latex_text(cell.aside)}" if cell.aside else ""
        return rf"\parbox[t]{{{TEXT_EMS + 1}em}}{{\raggedright {text}\strut}}" if wraps else text
    text = latex_text(cell.text, is_number=True)
    text = (rf"\textbf{{{text}}}" if cell.strong else text) + (rf"\rlap{{{mark}}}" if mark else "")
    if not cell.aside:
        return text
    return _stacked(iter([text, rf"[-2pt]\scriptsize {latex_text(cell.aside, is_number=True)}"]), "t")

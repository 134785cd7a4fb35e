"""A board as LaTeX."""

import re

from benchkit.common.plain import plain
from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.render.cells import Sheet
from benchkit.leaderboards.render.contents import sections

LATEX_SIGNS = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "-": "{-}", "–": "--"},
    **{"≈": r"$\approx$", "Δ": r"$\Delta$", "→": r"$\rightarrow$", "·": r"$\cdot$", "†": r"\dag{}", "…": r"\dots{}"},
}
LATEX_LETTERS = re.compile("[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĆćČčŁłŃńŚśŠšŹ-ž]")  # what plain pdflatex can set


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
    for title, sheets, notes in sections(board):
        blocks += [rf"\section*{{{latex_text(title)}}}", latex_text(" ".join([*board.notes, *notes]))]
        blocks += [*(latex_sheet(title, sheet, sheet.notes) for sheet in sheets), r"\clearpage"]
    return "\n\n".join([*blocks, r"\end{document}"]) + "\n"

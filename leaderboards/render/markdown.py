"""A board as Markdown."""

import re

from benchkit.common.plain import plain
from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.render.cells import Sheet
from benchkit.leaderboards.render.contents import sections
from benchkit.leaderboards.render.notes import provenance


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
    for title, sheets, notes in sections(board):
        blocks += [f"## {markdown_text(title)}", bullets(notes)]
        for sheet in sheets:
            blocks += [f"### {markdown_text(sheet.title)}", markdown_sheet(sheet), bullets(sheet.notes)]
    blocks.append("## How this board was made")
    for heading, lines in provenance(board.tables).items():
        blocks += [f"### {heading}", bullets(lines)]
    return "\n\n".join(filter(None, blocks)) + "\n"

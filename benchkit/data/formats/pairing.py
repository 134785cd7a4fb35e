"""Matching files to cases by name."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchkit.common.errors import InputError
from benchkit.common.files import safe_name, visible, walk
from benchkit.data.formats.dicom import is_dicom
from benchkit.data.formats.io import extension, stem

USUAL_SUFFIX = re.compile(
    r"[_\-. ](segmentation|seg|mask|labels?|gt|truth|correctedlabels|pred(iction)?|ref(erence)?"
    r"|trans|t2w?|rtstruct|0000)$",
    re.IGNORECASE,
)


def volumes_in(folder: Path) -> list[Path]:
    """The volume files and DICOM folders in a folder, and the files that have a folder of their name to themselves."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    found = []
    for path in visible(folder):
        if not path.is_dir():
            found += [path] if extension(path) or path.suffix.lower() == ".dcm" else []
        elif any(map(is_dicom, walk(path))):
            found.append(path)
        else:  # as MONAI saves them
            found += [file for file in visible(path) if extension(file) and file.name.startswith(path.name)]
    return found


def case_name(path: Path) -> str:
    return USUAL_SUFFIX.sub("", stem(path))


def case_names(paths: Sequence[Path]) -> list[str]:
    """Beside `case_0001`, the ending of `case_0000` is its number and no suffix."""
    numbered = any(re.search(r"_(?!0000)\d{4}$", stem(path)) for path in paths)
    return [stem(path) if numbered and stem(path).endswith("_0000") else case_name(path) for path in paths]


def folded(name: str) -> str:
    """A name as compared: macOS decomposes accents, Windows ignores case, and some keyboards type full-width."""
    return unicodedata.normalize("NFKC", name).casefold()


def match(cases: Iterable[str], files: Sequence[Path]) -> tuple[dict[str, Path], list[str]]:
    """Each case's file, where it has one, and a problem for each case that has several."""
    known = {folded(name): case for case in cases for name in (safe_name(case), case)}
    candidates: dict[str, list[Path]] = {}
    for path in files:
        name = folded(stem(path))
        while name not in known and USUAL_SUFFIX.search(name):
            name = USUAL_SUFFIX.sub("", name)
        if name in known:
            candidates.setdefault(known[name], []).append(path)
    problems = [
        f"case {case} has {len(paths)} candidates: {' and '.join(map(str, paths))}. Keep one."
        for case, paths in candidates.items()
        if len(paths) > 1
    ]
    return {case: paths[0] for case, paths in candidates.items()}, problems

"""The one trainer, and the sampling, augmentation, losses and inference that methods share."""

from functools import cache
from pathlib import Path

from benchkit.common.files import digest
from benchkit.common.syntax import content_digest

ALSO_DECIDE_A_FIT = ("plugins/slices.py", "study/profiles.py")


@cache
def trainer_digest() -> str:
    """Of the code that every fit shares. An edit to it trains again, and an edit to anything else does not."""
    here = Path(__file__).parent
    files = [*sorted(here.glob("[!.]*.py")), *(here.parent / name for name in ALSO_DECIDE_A_FIT)]
    return digest([content_digest(path) for path in files])

"""The files that a plugin reads are known only once it has run, so they cannot be in its first key.

Its fits are grouped into revisions instead. A revision is current while every file that its fits read is unchanged.
"""

from collections import defaultdict
from collections.abc import Iterable

from benchkit.common.files import digest
from benchkit.plugins.reads import changed_files
from benchkit.plugins.row import Row
from benchkit.store.run import RunFolder
from benchkit.store.workspace import Workspace
from benchkit.study.keys import key


def current_revision(row: Row, workspace: Workspace) -> int:
    if row.plugin.is_built_in:
        return 0
    revisions = defaultdict(list)
    for run in workspace.runs(row.plugin.name):
        if (job := run.job()) and job.method == row.training:
            revisions[job.revision].append(run.reads().files)
    for number, reads in sorted(revisions.items()):
        distinct = {digest(files): files for files in reads}.values()
        if not any(changed_files(files, row.plugin.source.root) for files in distinct):
            return number
    return max(revisions, default=-1) + 1


def read_digests(runs: Iterable[RunFolder]) -> dict[RunFolder, str]:
    """For each run of a plugin that read files, a digest of them: the same for all folds, and in any workspace."""
    revisions: dict[tuple[str, int], dict[RunFolder, set[tuple[str, str]]]] = defaultdict(dict)
    for run in runs:
        if run.source_file.exists() and (job := run.job()):
            revisions[key(job.method), job.revision][run] = {item for item in run.reads().files.items() if item[1]}
    digests: dict[RunFolder, str] = {}
    for reads in revisions.values():
        together = set().union(*reads.values())
        agree = len(dict(together)) == len(together)  # unless a file was edited between two folds
        digests |= {run: digest(sorted(together if agree else own)) for run, own in reads.items() if together}
    return digests

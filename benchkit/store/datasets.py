"""Where each published case lies, and whom each pseudonym stands for. Neither is ever published."""

from pathlib import Path

import pandas as pd

from benchkit.common.csvs import write_csv
from benchkit.common.files import safe_name
from benchkit.common.records import read_record, write_record
from benchkit.data.cohort.cohort import Cohort
from benchkit.data.dataset import Case
from benchkit.store.workspace import Workspace

Cases = dict[str, Case]  # by published id


def register(cohort: Cohort, workspace: Workspace) -> None:
    dataset = cohort.dataset
    cases = {cohort.published_ids[case.id]: case for case in dataset.cases}
    write_record(_cases_file(workspace, cohort.info.digest), cases, Cases, indent=None)
    if not dataset.about.public:
        path = workspace.root / "pseudonyms" / f"{safe_name(dataset.name)}-{cohort.info.digest[:6]}.csv"
        rows = [(name, case.id, case.files.patient) for name, case in cases.items()]
        write_csv(pd.DataFrame(rows, columns=["pseudonym", "case", "patient"]), path)


def registered_cases(workspace: Workspace, dataset_digest: str) -> Cases:
    """Empty when the workspace never saw the dataset."""
    path = _cases_file(workspace, dataset_digest)
    return read_record(path, Cases) if path.exists() else {}


def _cases_file(workspace: Workspace, dataset_digest: str) -> Path:
    return workspace.root / "datasets" / f"{safe_name(dataset_digest)}.json"

"""What may be published of a dataset and its cases."""

from benchkit.common.records import Frozen


class DataInfo(Frozen):
    name: str
    digest: str
    cases: int = 0
    synthetic: bool = False
    origin: str = ""
    licence: str = ""
    citation: str = ""
    notes: tuple[str, ...] = ()


class CaseInfo(Frozen):
    case: str
    patient: str
    site: str

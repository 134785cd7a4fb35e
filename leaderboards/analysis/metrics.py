"""How each metric is shown, and the range that its intervals must stay in."""

import math
from typing import NamedTuple


class Metric(NamedTuple):
    heading: str
    digits: int = 3
    low: float = 0.0
    high: float = 1.0


RANKED_BY = "dsc"  # never `or`, `ur` or `rvd`, each of which a miss or an excess can flatter
METRICS = {
    "dsc": Metric("DSC"),
    "hd95": Metric("HD95 (mm)", 2, high=math.inf),
    "hd95_pooled": Metric("Pooled HD95 (mm)", 2, high=math.inf),
    "assd": Metric("ASSD (mm)", 2, high=math.inf),
    "nsd": Metric("NSD"),
    "arvd": Metric("ARVD", high=math.inf),
    "rvd": Metric("RVD", low=-1.0, high=math.inf),
    "sensitivity": Metric("Sensitivity"),
    "sa": Metric("SA"),
    "ppv": Metric("PPV"),
    "or": Metric("OR"),
    "ur": Metric("UR"),
    "volume_ml": Metric("Volume (ml)", 1, high=math.inf),
    "confidence": Metric("Confidence"),
}
REGIONS = ("whole", "base", "mid", "apex")

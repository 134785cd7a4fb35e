"""Scoring two folders of masks, or two files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd

from benchkit.common.errors import InputError, counted, raise_problems, some
from benchkit.common.parallel import in_parallel
from benchkit.data.formats.align import check_alignment, on_one_grid
from benchkit.data.formats.io import stem
from benchkit.data.formats.masks import read_mask
from benchkit.data.formats.pairing import case_name, case_names, folded, match, volumes_in
from benchkit.data.labels import UNNAMED, ZONES, LabelMap, fitting_map
from benchkit.data.plausibility import check_ignored, doubts, swap_problems, zone_doubts
from benchkit.metrics import verify
from benchkit.metrics.predictions import MaskFacts, are_named, described, problems_with, settle
from benchkit.metrics.suite import Score, score_case, structures_of
from benchkit.metrics.table import score_table


@dataclass(frozen=True)
class ScoreReport:
    scores: pd.DataFrame
    failures: list[str]  # cases with no prediction, and differences from MedPy
    notes: list[str]


@dataclass
class _Pair:
    reference: MaskFacts
    prediction: MaskFacts | None = None
    scores: list[Score] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)


def score_paths(
    predictions: Path, references: Path, labels: str | None, pred_labels: str | None, align: str | None, check: bool
) -> ScoreReport:
    check_alignment(align)
    if check:
        verify.require_medpy()
    declared, pred_declared = (LabelMap.parse(text) if text else None for text in (labels, pred_labels))
    files, notes = _pair_files(predictions, references)
    work = partial(_score_pair, labels=declared, pred_labels=pred_declared or declared, align=align, check=check)
    outcomes = dict(zip(files, list(in_parallel(work, list(files.values()), "Scoring")), strict=True))
    pairs = {case: pair for case, pair in outcomes.items() if isinstance(pair, _Pair)}

    true = [pair.reference for pair in pairs.values()]
    reference_map = fitting_map(declared, [mask.values for mask in true], are_named(true))
    predicted = [pair.prediction for pair in pairs.values() if pair.prediction]
    classes, problems = settle(predicted, pred_declared, reference_map, declared)
    problems += problems_with(true, reference_map, "--labels")
    is_swapped = swap_problems([mask.pz_ahead_mm for mask in true], reference_map)
    for case, pair in pairs.items():
        mask = pair.reference
        try:
            of_zones = zone_doubts(mask.values, None if is_swapped else mask.pz_ahead_mm, reference_map, mask.path)
        except InputError as error:
            problems.append(str(error))
            continue
        notes += [f"{case}: {doubt}." for doubt in (*mask.doubts, *of_zones)]
        notes += [f"{case}'s prediction: {doubt}." for doubt in (pair.prediction.doubts if pair.prediction else ())]
    raise_problems("Scoring", [str(error) for error in outcomes.values() if isinstance(error, InputError)] + problems)

    if resampled := [mask.path.name for mask in predicted if mask.resampled]:
        notes.append(f"Resampled {counted(len(resampled), 'prediction')} to the reference's grid: {some(resampled)}.")
    if classes != (declared or reference_map).classes:
        notes.append("Predictions and references do not both have named zones, so only the gland is scored.")
    elif classes == UNNAMED:
        notes.append("Labels 1 and 2 are scored as label1 and label2. Name them with --labels, as in pz=1,tz=2.")
    failures = [f"{case} has no prediction." for case, pair in pairs.items() if not pair.prediction]
    failures += [f"{case}: {text}." for case, pair in pairs.items() for text in pair.differences]
    structures = structures_of(classes)
    unscored = [Score(name, "whole", "no_prediction", {}) for name in structures]
    names = dict(zip(UNNAMED, ZONES, strict=True)) if classes == ZONES else {}  # where the segments named them

    def renamed(score: Score) -> Score:
        return score._replace(structure=names.get(score.structure, score.structure))

    kept = {
        case: [score for score in map(renamed, pair.scores) if score.structure in structures] or unscored
        for case, pair in pairs.items()
    }
    return ScoreReport(score_table(kept), failures, notes)


def _pair_files(predictions: Path, references: Path) -> tuple[dict[str, tuple[Path | None, Path]], list[str]]:
    for path in (predictions, references):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    if predictions.is_file() and references.is_file():
        return {case_name(references): (predictions, references)}, []
    if predictions.is_file() or references.is_file():
        raise InputError("Give two folders or two files, not one of each.")
    masks, candidates = _without_scans(volumes_in(references)), volumes_in(predictions)
    if not masks:
        raise InputError(f"{references} holds no NIfTI, MetaImage, NRRD or DICOM files.")
    names = case_names(masks)
    cases, counts = dict(zip(names, masks, strict=True)), Counter(map(folded, names))
    paired, problems = match(cases, _without_scans(candidates))
    problems += [f"case {name} has {n} candidates in {references}. Keep one." for name, n in counts.items() if n > 1]
    raise_problems("Pairing", problems)
    if not paired:
        raise InputError(f"No file in {predictions} is named like a reference, such as {masks[0].name}.")
    extra = [path.name for path in candidates if path not in set(paired.values())]
    notes = [f"Predictions with no reference are not scored: {some(extra)}."] if extra else []
    return {case: (paired.get(case), path) for case, path in cases.items()}, notes


def _without_scans(paths: Sequence[Path]) -> list[Path]:
    """PROMISE12 keeps `Case00` beside `Case00_segmentation`. The first is a scan if it is no mask."""
    labelled = {folded(case_name(path)) for path in paths if case_name(path) != stem(path)}
    return [path for path in paths if folded(stem(path)) not in labelled or _is_mask(path)]


def _is_mask(path: Path) -> bool:
    try:
        return len(read_mask(path)[1]) < 32
    except InputError:
        return False


def _score_pair(
    files: tuple[Path | None, Path],
    labels: LabelMap | None,
    pred_labels: LabelMap | None,
    align: str | None,
    check: bool,
) -> _Pair | InputError:
    """Reads each file once. Zones are scored on the chance that they count, and dropped later if not."""
    try:
        predicted, true = files
        mask = read_mask(true, labels, (lambda: read_mask(predicted, pred_labels).volume) if predicted else None)
        if predicted:
            guess = read_mask(predicted, pred_labels, lambda: mask.volume)
            placed, padded, resampled = on_one_grid(guess.volume, mask.volume, predicted, align)
            guess = guess._replace(volume=replace(placed, remarks=guess.volume.remarks))
            mask = mask._replace(volume=replace(padded, remarks=mask.volume.remarks))
        if labels and labels.ignored:
            check_ignored(mask.volume, labels, true)
        reference, facts = described(mask, true, labels, resampled=False)
        pair = _Pair(replace(facts, doubts=(*facts.doubts, *doubts(mask.volume.with_array(reference), true))))
        if predicted is None:
            return pair
        prediction, pair.prediction = described(guess, predicted, pred_labels, resampled)
    except InputError as error:
        return InputError(str(error))  # without the traceback, whose frames hold the volumes
    pair.scores = score_case(prediction, reference, mask.volume.spacing, labels.classes if labels else UNNAMED)
    if check:
        pair.differences = verify.differences(pair.scores, prediction, reference, mask.volume.spacing)
    return pair

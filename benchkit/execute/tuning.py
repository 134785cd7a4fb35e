"""Choosing among a model's variants on each fold's validation patients. Test cases play no part."""

from collections import defaultdict
from collections.abc import Sequence

from benchkit.common.files import digest
from benchkit.execute.plan import Listed, PlannedJob, Planner
from benchkit.plugins.row import Row
from benchkit.store.entries import StoredEntry
from benchkit.study.rows import typed


def first_jobs(planner: Planner) -> list[PlannedJob]:
    """All of a study's jobs but those that wait for a choice."""
    study, rows = planner.prepared.study, planner.prepared.rows
    tuned = [row for variants in _tuned_models(planner) for row in variants]
    return planner.jobs(tuned, validation=True) + planner.jobs(
        [row for row in rows if row not in tuned], study.validate
    )


def chosen_jobs(planner: Planner) -> tuple[list[PlannedJob], list[str]]:
    """The refits of the tuned models, and the names of those that still lack a validation score."""
    jobs, undecided = [], []
    for variants in _tuned_models(planner):
        trials = [[planner.job(row, fold, seed, validation=True) for row in variants] for fold, seed in planner.fits()]
        if not all(trial.job.is_done() for fit in trials for trial in fit):
            undecided.append(variants[0].plugin.name)
            continue
        config = digest([(row.config, planner.revision(row)) for row in variants])[:8]
        listed = Listed(_label(variants), config, variants)
        for (fold, seed), fit in zip(planner.fits(), trials, strict=True):
            best = max(fit, key=lambda trial: _mean_dsc(trial.entries[0]))
            jobs.append(planner.job(best.row, fold, seed, validation=False, listed=listed))
    return jobs, undecided


def _tuned_models(planner: Planner) -> list[list[Row]]:
    by_name = defaultdict(list)
    for row in planner.prepared.rows if planner.prepared.study.tune else ():
        by_name[row.plugin.name].append(row)
    return [variants for variants in by_name.values() if len(variants) > 1]


def _mean_dsc(stored: StoredEntry) -> float:
    """Over patients, and then over the structures that are scored."""
    dsc = stored.record().scores.query("region == 'whole' and metric == 'dsc'")
    patients = dsc["case"].astype(str).map({case.case: case.patient for case in stored.entry.cases})
    by_patient = dsc.groupby(["structure", patients], observed=True)["value"].mean()
    return float(by_patient.groupby("structure", observed=True).mean().mean())


def _label(variants: Sequence[Row]) -> str:
    options = dict.fromkeys(name for row in variants for name in row.changes)
    tried = {name: dict.fromkeys(typed(row.shown(name)) for row in variants) for name in options}
    grid = ", ".join(f"{name}={'|'.join(values)}" for name, values in tried.items())
    return f"{variants[0].plugin.name} (tuned: {grid})"

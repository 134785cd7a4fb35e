"""Submitting jobs to Slurm, and asking it which are alive."""

import getpass
import math
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from benchkit.common.errors import InputError
from benchkit.common.records import write_record
from benchkit.execute.job import Job
from benchkit.execute.worker import work
from benchkit.store.records import SlurmRecord
from benchkit.store.run import RunFolder
from benchkit.store.workspace import Workspace

DEFAULTS = {"time": "12:00:00", "cpus-per-task": "4", "mem": "16G", "job-name": "benchkit"}
MAX_REQUEUES = 50
WARNING_SECONDS = 90


class SlurmTask:
    """What submitit runs. Having `checkpoint` is what makes it requeue a job that is out of time."""

    def __call__(self, job: bytes) -> None:
        if cause := work(Job.from_json(job), None):
            raise RuntimeError(cause)

    def checkpoint(self, job: bytes) -> Any:
        import submitit

        return submitit.helpers.DelayedSubmission(self, job)


def sbatch_parameters(options: Mapping[str, str]) -> dict[str, Any]:
    """submitit's parameters from sbatch's long options. `gpus=0` asks for no GPU."""
    given = {key.strip().lstrip("-").replace("_", "-"): str(value).strip() for key, value in options.items()}
    for key, value in given.items():
        if not re.fullmatch(r"[a-z][a-z-]*", key) or not value or not value.isprintable():
            raise InputError(f"--slurm {key}={value}: write sbatch options, as in partition=gpu,time=8:00:00.")
    chosen = DEFAULTS | given
    if any(key.startswith("mem-per") for key in given):
        chosen.pop("mem")
    gpu_keys = [key for key in given if key.startswith("gpus") or key == "gres"]
    if not gpu_keys:
        chosen["gres"] = "gpu:1"
    chosen = {key: value for key, value in chosen.items() if key not in gpu_keys or value not in ("0", "none")}
    minutes = _minutes(chosen.pop("time"))
    return {
        "time": minutes,
        "signal_delay_s": min(WARNING_SECONDS, minutes * 15),
        "job_name": chosen.pop("job-name"),
        "cpus_per_task": chosen.pop("cpus-per-task"),
        "array_parallelism": _whole(chosen.pop("parallel", "256")),
        "additional_parameters": chosen | {"requeue": True},
    }


def require_slurm() -> None:
    if find_spec("submitit") is None:
        raise InputError("--slurm needs submitit. Install it with: pip install submitit")
    if not all(map(shutil.which, ("sbatch", "srun", "squeue"))):
        raise InputError("--slurm needs sbatch, srun and squeue on the PATH. Run it on a login node.")


def submit(jobs: Sequence[Job], options: Mapping[str, str], workspace: Workspace) -> list[Job]:
    """Submit, as one array, the jobs that are not already queued or running, and return them."""
    import submitit

    with workspace.lock("slurm"):
        alive = queue_states([job.run for job in jobs])
        fresh = [job for job in jobs if job.run not in alive and not job.run.is_running()]
        if not fresh:
            return []
        executor = submitit.SlurmExecutor(workspace.root / "slurm", max_num_timeout=MAX_REQUEUES)
        executor.update_parameters(**sbatch_parameters(options))
        try:
            submitted = executor.map_array(SlurmTask(), [job.to_json() for job in fresh])
        except submitit.core.utils.FailedJobError as error:
            raise InputError(f"Slurm refused the jobs: {error} For a queue with no GPU, add gpus=0.") from error
        for job, handle in zip(fresh, submitted, strict=True):
            job.run.failure_file.unlink(missing_ok=True)
            write_record(job.run.slurm_file, SlurmRecord(id=handle.job_id, user=getpass.getuser()))
    return fresh


def queue_states(runs: Sequence[RunFolder]) -> dict[RunFolder, str]:
    """Slurm's state for each run that it still holds. `squeue`, unlike `sacct`, needs no accounting."""
    submitted = {run: record for run in runs if (record := run.submission())}
    if not submitted or not shutil.which("squeue"):
        return {}
    users = ",".join({record.user for record in submitted.values()})
    command = ["squeue", "--noheader", "--array", f"--user={users}", "--format=%i %T"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    if answer.returncode:
        raise InputError(f"squeue failed, so it is unknown which jobs are alive: {answer.stderr.strip()}")
    states = dict(line.split() for line in answer.stdout.splitlines())
    return {run: states[record.id] for run, record in submitted.items() if record.id in states}


def _minutes(text: str) -> int:
    """From any of sbatch's forms: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", text):
        raise InputError(f"--slurm time={text}: write minutes, H:MM:SS or D-H:MM:SS.")
    days, _, clock = text.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    units = (60, 1, 1 / 60) if days or len(parts) == 3 else (1, 1 / 60)
    return max(1, math.ceil(int(days or 0) * 1440 + sum(n * unit for n, unit in zip(parts, units, strict=False))))


def _whole(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise InputError(f"--slurm parallel={text}: write how many jobs may run at once.")
    return int(text)

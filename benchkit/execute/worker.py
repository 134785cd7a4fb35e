"""A job's process: `python -m benchkit.execute.worker DEVICE`, with the job as a line on standard input."""

import os
import resource
import signal
import sys
import threading
import traceback
from contextlib import suppress

from benchkit.execute.job import Job


def work(job: Job, device_name: str | None) -> str:
    """Run a job in this process, with its output in the run's log. Returns why it failed, or ""."""
    with job.run.lock():
        try:
            with job.run.log.open("ab") as log:
                os.dup2(log.fileno(), sys.stdout.fileno())
                os.dup2(log.fileno(), sys.stderr.fileno())
            job.run.failure_file.unlink(missing_ok=True)
            if not job.is_done():  # another launcher may have held the lock
                _execute(job, device_name)
        except Exception as error:
            with suppress(OSError):
                traceback.print_exc()
            cause = f"{type(error).__name__}: {error}"[:500]
            job.run.record_failure(cause)
            return cause
    return ""


def _execute(job: Job, device_name: str | None) -> None:
    import torch

    from benchkit.execute.steps import execute
    from benchkit.training.devices import keep_freed_memory

    keep_freed_memory()
    with suppress(ValueError):  # each memory-mapped case holds a file open, and the usual limit is 1,024
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    device = torch.device(device_name or ("cuda:0" if torch.cuda.is_available() else "cpu"))
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = not job.fit.deterministic
    if job.fit.deterministic:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
    execute(job, device)


def _die_with_launcher() -> None:
    """Standard input closes when the launcher ends, however it ends."""
    while os.read(0, 1):
        pass
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    job = Job.from_json(sys.stdin.buffer.readline())
    threading.Thread(target=_die_with_launcher, daemon=True).start()
    launcher = os.dup(sys.stdout.fileno())
    cause = work(job, sys.argv[1])
    os.write(launcher, cause.encode())
    sys.exit(1 if cause else 0)


if __name__ == "__main__":
    main()

"""The hardware, libraries and memory that a fit used."""

import platform
import resource
import sys
from importlib.metadata import version
from pathlib import Path

import torch

from benchkit.common.errors import counted
from benchkit.training.devices import reduced_precision

LIBRARIES = ("prostate-benchkit", "torch", "torchvision", "timm", "numpy", "scipy", "SimpleITK")


def peak_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "linux":  # where getrusage would also count the launcher, from before the exec
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def environment(device: torch.device) -> dict[str, str]:
    if device.type == "cuda":
        hardware = torch.cuda.get_device_name(device)
    else:
        name, threads = torch.cpu.get_capabilities().get("cpu_name", platform.machine()), torch.get_num_threads()
        hardware = f"{name}, {counted(threads, 'thread')}"
    precision = str(reduced_precision(device) or torch.float32).removeprefix("torch.")
    libraries = {name: version(name) for name in LIBRARIES}
    return {"hardware": hardware, "precision": precision, "python": platform.python_version()} | libraries

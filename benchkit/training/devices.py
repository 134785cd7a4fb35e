"""What a device does fastest: number format and memory layout."""

import ctypes
import platform

import torch
from torch import nn

VECTOR_CHANNELS = 16
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def reduced_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit format that this device runs natively, if any. Emulating one is slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16
    if device.type == "cpu" and torch.backends.mkldnn.enabled and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return None


def autocast(device: torch.device) -> torch.autocast:
    """A context for the 16-bit format that a device runs natively, if it has one.

    Args:
        device: Where the network runs.
    """
    precision = reduced_precision(device)
    kind = "cuda" if device.type == "cuda" else "cpu"
    return torch.autocast(kind, precision or torch.bfloat16, enabled=precision is not None)


def place(network: nn.Module, device: torch.device) -> nn.Module:
    """Move a network to a device, channels-last where that is faster.

    On a CPU, group norms and narrow batch norms take several times as long in that layout.
    """
    network.to(device)
    if device.type == "cpu":
        if any(isinstance(layer, nn.GroupNorm | nn.InstanceNorm2d | nn.InstanceNorm3d) for layer in network.modules()):
            return network
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d) and layer.num_features < VECTOR_CHANNELS:
                layer.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
                layer.register_forward_hook(lambda _, inputs, output: _channels_last(output))
    for parameter in network.parameters():
        parameter.data = _channels_last(parameter.data)
    return network


def _channels_last(tensor: torch.Tensor) -> torch.Tensor:
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    return tensor.to(memory_format=layouts[tensor.dim()]) if tensor.dim() in layouts else tensor


def keep_freed_memory() -> None:
    """Stop glibc returning each step's activations to the kernel, only to fault them in again.

    It lasts for the whole process, so only job processes call it.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy from the host without waiting for the device."""
    if device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def has_room(device: torch.device, size: int) -> bool:
    """Whether data of this many bytes may stay on a GPU, leaving most of it to the network."""
    return device.type != "cuda" or size < torch.cuda.mem_get_info(device)[0] // 4

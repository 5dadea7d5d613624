"""The cores and memory that a command may use, within the limits of its container or Slurm job."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

import joblib
import psutil

_SHARE = 0.8  # of what is free: the estimates are rough, and other programs grow too
_MEMORY_LIMITS = ("memory.max", "memory.high", "memory.limit_in_bytes")  # the last in cgroup v1


def usable_cores(system: Path = Path("/")) -> int:
    """The least that the CPU affinity, Slurm and any enclosing cgroup's CPU quota allow."""
    # joblib knows the affinity and Windows' limit, but no cgroup below the topmost.
    limits: list[int] = [joblib.cpu_count()]
    limits += _positive_numbers(os.environ.get("SLURM_CPUS_PER_TASK", ""))
    for group in _cgroups(system, "cpu"):
        version_1 = f"{_text(group / 'cpu.cfs_quota_us')} {_text(group / 'cpu.cfs_period_us')}"
        match _positive_numbers(_text(group / "cpu.max") or version_1):
            case [quota, period]:  # Without a limit, the quota is "max" or -1.
                limits.append(math.ceil(quota / period))
    return min(limits)


def memory_budget(system: Path = Path("/")) -> float:
    """Bytes that a batch may plan to use."""
    limits: list[int] = [psutil.virtual_memory().available]
    for group in _cgroups(system, "memory"):
        for name in _MEMORY_LIMITS:
            limits += _positive_numbers(_text(group / name))
    return _SHARE * min(limits)


def _cgroups(system: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's cgroups and of all that enclose them. None off Linux."""
    memberships = re.findall(r"^\d+:(.*?):/(.*)$", _text(system / "proc/self/cgroup"), re.M)
    for controllers, group in memberships:
        is_version_2 = not controllers
        if is_version_2 or controller in controllers.split(","):
            top = system / "sys/fs/cgroup" / ("" if is_version_2 else controller)
            yield from (top / folder for folder in (Path(group), *Path(group).parents))


def _positive_numbers(text: str) -> list[int]:
    return [int(word) for word in text.split() if word.isdecimal() and int(word)]


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""

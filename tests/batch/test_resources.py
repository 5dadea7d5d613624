"""Cores and memory, under made-up cgroup files."""

from pathlib import Path

import pytest

from segtool.batch.resources import memory_budget, usable_cores

V2, V1 = "0::/slurm/job", "5:memory:/job\n4:cpuset:/other\n3:cpu,cpuacct:/job\n0::/"


@pytest.fixture(autouse=True)
def on_a_large_machine(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)


def system(memberships, files):
    paths = {f"sys/fs/cgroup/{path}": text for path, text in files.items()}
    for path, text in {"proc/self/cgroup": memberships, **paths}.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(f"{text}\n")
    return Path()


@pytest.mark.parametrize(
    ("memberships", "files", "cores"),
    [
        (V2, {"slurm/job/cpu.max": "max 100000"}, 64),
        (V2, {"slurm/job/cpu.max": "250000 100000"}, 3),
        (V2, {"slurm/job/cpu.max": "800000 100000", "slurm/cpu.max": "200000 100000"}, 2),
        (V2, {"slurm/other/cpu.max": "100000 100000"}, 64),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        (V1, {"cpu/job/cpu.cfs_quota_us": 400000, "cpu/job/cpu.cfs_period_us": 100000}, 4),
        (V1, {"cpu/job/cpu.cfs_quota_us": -1, "cpu/job/cpu.cfs_period_us": 100000}, 64),
        (V1, {"cpu/other/cpu.cfs_quota_us": 1, "cpu/other/cpu.cfs_period_us": 1}, 64),
    ],
)
def test_cores_heed_the_quota_of_every_enclosing_cgroup(memberships, files, cores):
    assert usable_cores(system(memberships, files)) == cores


@pytest.mark.parametrize(("given", "cores"), [("8", 8), ("99", 64), ("", 64), ("0", 64), ("x", 64)])
def test_cores_heed_slurm(monkeypatch, given, cores):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", given)
    assert usable_cores(Path("no-cgroups")) == cores


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        (V2, {"slurm/memory.max": 1000, "slurm/job/memory.max": "max"}),
        (V2, {"slurm/job/memory.high": 1000, "slurm/job/memory.max": 5000}),
        (V1, {"memory/job/memory.limit_in_bytes": 1000, "memory/memory.limit_in_bytes": 2**63}),
    ],
)
def test_memory_heeds_the_limits_of_every_enclosing_cgroup(memberships, files):
    assert memory_budget(system(memberships, files)) == 800

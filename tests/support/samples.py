"""The project's own fixtures, and the public samples in the folder that TFPROTO_SAMPLES names."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
CPU_JAX = FIXTURES / "cpu_jax.xplane.pb"
TRACES = [
    "amd_attention",
    "amd_conv",
    "amd_gemm",
    "cpu_jax",
    "cpu_keras2021",
    "nvidia_keras2021",
    "nvidia_tf2020",
    "tpu_v5e",
    "tpu_v6e",
]


def sample(relative):
    """The path of a public sample. Without TFPROTO_SAMPLES the test is skipped."""
    if "TFPROTO_SAMPLES" not in os.environ:
        pytest.skip("needs TFPROTO_SAMPLES")
    path = Path(os.environ["TFPROTO_SAMPLES"], relative)
    assert path.exists(), f"TFPROTO_SAMPLES lacks {relative}"
    return path


def sample_trace(name):
    return CPU_JAX if name == "cpu_jax" else sample(f"traces/{name}.xplane.pb")

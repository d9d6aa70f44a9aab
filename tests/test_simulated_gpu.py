"""The tests marked `gpu`, on a simulated device. It changes torch for good, so it has a process."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.conftest import SHARED_DATA, unavailable

pytestmark = pytest.mark.slow
TESTS = Path(__file__).parent
SIMULATOR = SHARED_DATA.with_name("tools") / "simulated_cuda.py"


def test_all_that_needs_a_gpu_passes_and_planted_faults_are_found(tmp_path):
    if not SIMULATOR.is_file():
        unavailable(f"needs the simulated device in {SIMULATOR}")
    files = [TESTS / "test_cuda.py", *sorted(TESTS.glob("*/test_on_a_gpu.py"))]
    files.append(TESTS / "planted_faults.py")
    command = [sys.executable, "-m", "pytest", "-p", "tests.simulated_gpu", *files, "--tb=short"]
    command += ["-p", "no:cacheprovider", "--show-capture=no", f"--basetemp={tmp_path / 'run'}"]
    command.append(f"--junitxml={tmp_path / 'results.xml'}")
    own = {"PYTHONPATH": str(SIMULATOR.parent), "CUDA_VISIBLE_DEVICES": "", "SIMICL_DEVICE": ""}
    own |= {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    run = subprocess.run(
        command, cwd=TESTS.parent, env=os.environ | own, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert ElementTree.parse(tmp_path / "results.xml").find("testsuite").get("skipped") == "0"

"""Run a stage again under torchrun, in the processes that `compute` asks for."""

import subprocess
import sys

from pipeline.compute import is_worker
from pipeline.errors import InputError

from .workspace import compute_settings


def run_workers(stage: str, *arguments: object) -> bool:
    """Whether any ran: none do where one process is asked for, or in a worker itself."""
    settings = compute_settings()
    if is_worker() or (settings.processes == 1 and not settings.launcher):
        return False
    launcher = settings.launcher or [
        *(sys.executable, "-m", "torch.distributed.run", "--standalone"),
        *("--local-addr=127.0.0.1", f"--nproc-per-node={settings.processes}"),
    ]
    if subprocess.run([*launcher, "-m", f"stages.{stage}", *map(str, arguments)]).returncode:
        raise InputError(f"A worker of {stage} failed. Its message is above torchrun's.")
    return True

"""A Ray cluster: the one that RAY_ADDRESS names, or else a new one on this machine alone."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch

from .errors import InputError, first_line
from .hardware import best_device, named_device


def cluster_address() -> str:
    return os.environ.get("RAY_ADDRESS") or "local"


def device_for(address: str) -> str:
    """Here PyTorch decides, since Ray also counts GPUs that it cannot use."""
    named = named_device()
    if address != "local":  # where cuda:1 or mps can only mean the driver's own device
        return "" if named == "mps" else named.partition(":")[0]
    kind = best_device().type
    return named or kind


@contextmanager
def cluster(address: str, device: str) -> Iterator[Any]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # it logs harmless hints as errors
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system: loopback alone
    try:
        import ray
    except ImportError as error:
        raise InputError("Ray is missing. Install simicl with its extra: .[ray]") from error

    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address == "local":
            gpus = torch.cuda.device_count() if device == "cuda" else 0
            # Even with the dashboard and the statistics off, Ray would start the dashboard's
            # process, which asks three clouds' metadata services where it is running.
            # The name is private, so pyproject.toml bounds Ray's version.
            with patch("ray._private.node.Node.start_api_server"):
                ray.init(address, num_gpus=gpus, include_dashboard=False, **quiet)
        else:
            ray.init(address, **quiet)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"Ray cannot use the cluster {address}: {first_line(error)}") from error
    try:
        yield ray
    except ray.exceptions.RayError as error:
        raise InputError(f"Ray gave up. What is done stays done. {first_line(error)}") from error
    finally:
        ray.shutdown()

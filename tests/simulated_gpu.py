"""A pytest plug-in: the simulated CUDA device of ../shared/tools, as strict as Apple's GPU too."""

import simulated_cuda
import torch

plain_run, plain_tensor = simulated_cuda.run, torch.tensor


def run_without_float64(op, args, kwargs):
    result = plain_run(op, args, kwargs)
    if isinstance(result, simulated_cuda.OnGpu) and result.host.dtype == torch.float64:
        raise TypeError(f"{op} makes float64 on the GPU, which mps lacks")
    return result


def tensor(data, *arguments, **options):
    """Qwen makes one from a list of the GPU's scalars. torch reads them behind the simulator."""
    if isinstance(data, list):
        data = [own.cpu() if isinstance(own, simulated_cuda.OnGpu) else own for own in data]
    return plain_tensor(data, *arguments, **options)


with torch.device("meta"):  # which lists torch's constructors once, and must find the plain one
    torch.tensor([])
simulated_cuda.run, torch.tensor = run_without_float64, tensor

"""Starts or finds the Dask cluster that `compute.cluster` names."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from dask_jobqueue import SLURMCluster
from distributed import Client, LocalCluster

from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.servers import LOOPBACK
from visual_explica.core.settings import ComputeConfig
from visual_explica_flows.slurm import ExplainingJob, SlurmJobs

_CONNECT_SECONDS = 20


@contextmanager
def open_cluster(compute: ComputeConfig, threads: int) -> Iterator[tuple[str, Callable[[], None]]]:
    """Yields the scheduler's address, and what to call when no shard has finished for a while."""
    if compute.cluster == "local":
        with _main_script_hidden(), _local(compute, threads) as cluster:
            yield cluster.scheduler_address, lambda: None
    elif compute.cluster == "slurm":
        with _slurm(compute) as cluster:
            jobs = SlurmJobs(cluster)
            jobs.start(compute.workers)
            yield cluster.scheduler_address, jobs.watch
    else:
        _check_scheduler(str(compute.cluster), needs_gpu=compute.gpu_workers)
        yield str(compute.cluster), lambda: None


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Keeps new worker processes from running the user's script again, as they would if it has no __main__ guard."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _local(compute: ComputeConfig, threads: int) -> Any:
    resources = {"GPU": 1} if compute.gpu_workers else None
    options = {"host": LOOPBACK, "dashboard_address": None, "memory_limit": None, "resources": resources}
    return LocalCluster(n_workers=compute.workers, threads_per_worker=threads, **options)


def _slurm(compute: ComputeConfig) -> Any:
    """Returns a cluster without jobs. The queue, cores, memory and time limit of a job are in Dask's jobqueue.yaml."""
    if not shutil.which("sbatch"):
        raise InputError('compute.cluster is "slurm", but this machine has no sbatch. Run it on a login node.')
    gpu = {"worker_extra_args": ["--resources", "GPU=1"]} if compute.gpu_workers else {}
    try:
        cluster = SLURMCluster(
            job_cls=ExplainingJob, processes=1, scheduler_options={"dashboard_address": f"{LOOPBACK}:0"}, **gpu
        )
    except ValueError as error:
        raise InputError("Give the cores and memory of a SLURM job in ~/.config/dask/jobqueue.yaml.") from error
    return cluster


def _check_scheduler(address: str, *, needs_gpu: bool) -> None:
    """Raises unless the scheduler has a fitting worker. Dask would wait in silence for one that never comes."""
    try:
        with Client(address, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
            workers = client.scheduler_info(n_workers=-1)["workers"].values()
    except OSError as error:
        raise ServiceError(f"No Dask scheduler answers at {address}. Start it, or unset compute.cluster.") from error
    if not any(worker["resources"].get("GPU") or not needs_gpu for worker in workers):
        kind = "worker started with --resources GPU=1" if needs_gpu else "worker"
        raise ServiceError(f"The Dask scheduler at {address} has no {kind}. Start one, and run this again.")

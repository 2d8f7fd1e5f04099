"""Shards on a real Dask scheduler, and in runs that are killed."""

import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from distributed import Client
from prefect.settings import PREFECT_API_URL

from tests.support.commands import PROGRAMS, cli, free_port, settings, status, wait_for
from tests.support.web import HANG, index_contents, photo_site, site_photos, url_table
from visual_explica.core.servers import answers
from visual_explica.index import shard_jobs


@pytest.fixture(scope="module")
def site(tmp_path_factory, cheap_encoder, prefect_api):
    """The files, the site, the options that index it, and the index of an undisturbed run in one process."""
    folder, files = tmp_path_factory.mktemp("site"), site_photos()
    files["/copy.jpg"] = files["/rocket-0.jpg"]
    with photo_site(files) as sites:
        options = ["--corpus", url_table(folder / "t.parquet", sites.origins[0], [*files, "/gone.jpg"])]
        options += settings(encoder__model=cheap_encoder, encoder__device="cpu", download__allow_private=True)
        options += settings(compute__shard_rows=4, download__deadline_s=600)
        cli("index", folder / "ws", *options)
        yield files, sites, options, folder / "ws"


@contextmanager
def hanging(files, sites, path):
    """Yields a function that waits until some shard is stuck on `path`, and one that frees it."""
    data, files[path] = files[path], HANG
    sites.requests.clear()

    def wait_until_stuck(run):
        wait_for(lambda: sites.requests[path] or run.poll() is not None, path, 300)
        assert run.poll() is None

    try:
        yield wait_until_stuck, lambda: files.update({path: data})
    finally:
        files[path] = data


@contextmanager
def started(*command, log):
    with log.open("a") as output:
        process = subprocess.Popen(
            [PROGRAMS / command[0], *map(str, command[1:])],
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores Ctrl-C.
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_a_worker_killed_in_mid_shard_changes_nothing(site, tmp_path):
    files, sites, options, undisturbed = site
    port, log = free_port(), tmp_path / "log"
    address = f"tcp://127.0.0.1:{port}"
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["dask", "worker", address, *quiet, "--no-nanny", "--nthreads", "1", "--resources", "GPU=1"]
    with (
        started("dask", "scheduler", "--port", port, *quiet, log=log),
        started(*worker, "--name", "first", log=log) as first,
        started(*worker, "--name", "second", log=log) as second,
        Client(address, timeout=120, set_as_default=False) as client,
        hanging(files, sites, "/china-1.jpg") as (wait_until_stuck, free),
    ):
        client.wait_for_workers(2)
        cluster = settings(compute__cluster=address, compute__gpu_workers=True)
        with started("visual-explica", "index", tmp_path / "ws", *options, *cluster, log=log) as run:
            wait_until_stuck(run)

            def only_busy_worker():
                done = len(list(tmp_path.glob("ws/index/*/outcomes/*/*.parquet")))
                busy = [worker for worker, tasks in client.processing().items() if tasks]
                return done >= 4 and len(busy) == 1 and busy[0]

            name = client.scheduler_info()["workers"][wait_for(only_busy_worker, "the other shards", 300)]["name"]
            os.killpg({"first": first, "second": second}[name].pid, signal.SIGKILL)
            free()
            assert run.wait(600) == 0, log.read_text()
    assert sites.requests["/china-1.jpg"] == 2
    assert index_contents(tmp_path / "ws") == index_contents(undisturbed)
    assert status(tmp_path / "ws")["corpus"] == status(undisturbed)["corpus"]


def test_a_killed_run_repeats_only_the_shards_in_flight(site, tmp_path):
    files, sites, options, undisturbed = site
    with (
        hanging(files, sites, "/china-1.jpg") as (wait_until_stuck, _),
        started("visual-explica", "index", tmp_path / "ws", *options, log=tmp_path / "log") as run,
    ):
        wait_until_stuck(run)
        wait_for(lambda: len(list(tmp_path.glob("ws/index/*/outcomes/*/*.parquet"))) >= 3, "some shards", 300)
    cli("index", tmp_path / "ws", *settings(compute__cluster="local", compute__workers=1))
    assert 1 <= sum(sites.requests[path] > 1 for path in files) <= 2 * 4
    assert index_contents(tmp_path / "ws") == index_contents(undisturbed)


@pytest.fixture
def slurm(site, tmp_path, monkeypatch):
    """Starts `index` with stand-ins for SLURM's commands, given as shell scripts."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("PREFECT_API_URL", PREFECT_API_URL.value())
    loopback = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
    for name, value in {"CORES": "1", "MEMORY": "8GB", "INTERFACE": loopback}.items():
        monkeypatch.setenv(f"DASK_JOBQUEUE__SLURM__{name}", value)

    def start(**scripts):
        for name, script in ({"scancel": ""} | scripts).items():
            (tmp_path / name).write_text(f"#!/bin/sh\ncd {tmp_path}\n{script}\n")
            (tmp_path / name).chmod(0o755)
        options = settings(compute__cluster="slurm", compute__workers=1, compute__gpu_workers=True)
        return started("visual-explica", "index", tmp_path / "ws", *site[2], *options, log=tmp_path / "log")

    return start


def test_slurm_gets_a_job_script_whose_worker_makes_the_shards(site, slurm, tmp_path):
    with slurm(sbatch='cp "$1" job; bash job >> log 2>&1 & echo $!') as run:
        assert run.wait(600) == 0, (tmp_path / "log").read_text()
    assert all(part in (tmp_path / "job").read_text() for part in ("#SBATCH --cpus-per-task=1", "--resources GPU=1"))
    assert index_contents(tmp_path / "ws") == index_contents(site[3])


def test_a_run_says_what_its_jobs_wait_for_and_stops_when_they_have_failed(slurm, tmp_path):
    (tmp_path / "queue").write_text("41 PENDING (QOSMaxJobsPerUserLimit)")
    with slurm(sbatch="echo 41", squeue="cat queue") as run:
        wait_for(lambda: "SLURM: 41 PENDING (QOSMax" in (tmp_path / "log").read_text(), "the reason", 300)
        (tmp_path / "queue").write_text("")
        assert run.wait(300) == 1
    assert (tmp_path / "log").read_text().splitlines()[-1].startswith("Error: SLURM's jobs have ended")


def test_a_run_stops_when_its_last_job_dies_in_mid_shard(site, slurm, tmp_path):
    once = '[ -e job ] && { echo 42; exit; }; cp "$1" job; setsid bash job >> worker.log 2>&1 & echo $! | tee pid'
    with (
        hanging(*site[:2], "/china-1.jpg") as (wait_until_stuck, _),
        slurm(sbatch=once, squeue="[ -e killed ] || echo 1 RUNNING") as run,
    ):
        wait_until_stuck(run)
        (tmp_path / "killed").touch()
        os.killpg(int((tmp_path / "pid").read_text()), signal.SIGKILL)
        assert run.wait(300) == 1
    assert (tmp_path / "log").read_text().splitlines()[-1].startswith("Error: SLURM's jobs have ended")


def test_a_job_that_slurm_refuses_is_reported(slurm, tmp_path):
    with slurm(sbatch="echo 'invalid partition' >&2; exit 1") as run:
        assert run.wait(300) == 1
    assert "Error: SLURM refused the job: invalid partition" in (tmp_path / "log").read_text()


def test_a_shard_that_fails_for_good_is_reported_and_the_others_are_kept(site, tmp_path, monkeypatch):
    _, _, options, undisturbed = site
    real = shard_jobs._Run.finish

    def fail_the_first(run):
        if 0 in run._job.rows:
            raise MemoryError("too big")
        return real(run)

    with monkeypatch.context() as patch:
        patch.setattr(shard_jobs._Run, "finish", fail_the_first)
        assert "MemoryError: too big" in cli("index", tmp_path / "ws", *options, expect=1).err
    assert status(tmp_path / "ws")["corpus"]["rows"] == 26 - 4
    cli("index", tmp_path / "ws")
    assert index_contents(tmp_path / "ws") == index_contents(undisturbed)


def test_ctrl_c_stops_a_run_at_once_and_a_restarted_prefect_server_harms_none(site, tmp_path, monkeypatch):
    files, sites, options, undisturbed = site
    port, log = free_port(), tmp_path / "log"
    api = f"http://127.0.0.1:{port}/api"
    monkeypatch.setenv("PREFECT_API_URL", api)
    server = ["prefect", "server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui"]
    index = ["visual-explica", "index", tmp_path / "ws", *options]
    with hanging(files, sites, "/china-1.jpg") as (wait_until_stuck, free), ExitStack() as processes:
        with started(*server, log=log):
            wait_for(lambda: answers(f"{api}/health"), "Prefect", 300)
            with started(*index, log=tmp_path / "interrupted") as run:
                wait_until_stuck(run)
                os.killpg(run.pid, signal.SIGINT)
                assert run.wait(300) == 130  # Its download would hang for 600 s.
            assert "Traceback" not in (tmp_path / "interrupted").read_text()
            sites.requests.clear()
            run = processes.enter_context(started(*index, log=log))
            wait_until_stuck(run)
        with started(*server, log=log):
            wait_for(lambda: answers(f"{api}/health"), "Prefect", 300)
            free()
            assert run.wait(300) == 0, log.read_text()
    assert index_contents(tmp_path / "ws") == index_contents(undisturbed)

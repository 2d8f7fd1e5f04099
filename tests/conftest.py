import io
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from visual_explica.core.environment import prepare_environment

# Before anything imports Prefect, which must not touch the developer's own database or server.
for name in [name for name in os.environ if name.startswith(("PREFECT_", "LABEL_STUDIO_"))]:
    del os.environ[name]
os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="prefect-home-")
os.environ["PREFECT_LOGGING_LEVEL"] = "CRITICAL"
prepare_environment()

pytest_plugins = [
    "tests.support.workspaces",
    "tests.support.label_studio",
    "tests.support.models",
    "tests.support.chat",
    "tests.support.images_api",
    "tests.support.services",
    "tests.support.chronology",
    "tests.support.made_up",
    "tests.support.latex",
]

# A test that needs one of these, however indirectly, loads a model or starts a browser or a server.
SLOW_FIXTURES = {
    "browser", "chat", "cheap_encoder", "compile_tables", "dated_demo", "demo_workspace", "images_server", "kitchen",
    "open_clip_siglip", "openai_clip", "peers", "prefect_api", "queries", "s3", "server", "studio", "tiny_editor",
    "tiny_sdxl",
}  # fmt: skip


def pytest_unconfigure():
    shutil.rmtree(os.environ["PREFECT_HOME"], ignore_errors=True)


@pytest.fixture(scope="session")
def data():
    """Third-party data, which the repository may not hold."""
    folder = Path(os.environ.get("VISUAL_EXPLICA_TEST_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        reason = f"no third-party data at {folder}; set VISUAL_EXPLICA_TEST_DATA"
        pytest.fail(reason) if os.environ.get("CI") == "true" else pytest.skip(reason)
    return folder


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    """A service that fails is asked again for a second, and not for minutes."""
    from visual_explica.services import policy

    monkeypatch.setattr(policy, "PATIENCE_SECONDS", 1.0)
    monkeypatch.setattr(policy, "_FIRST_BACKOFF_SECONDS", 0.02)


@pytest.fixture
def browser():
    """For one test only, because Playwright holds the thread's event loop while it is open."""
    from playwright.sync_api import expect, sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.fail("no Chromium on PATH") if os.environ.get("CI") == "true" else pytest.skip("no Chromium on PATH")
    # Nothing but loopback resolves, so a page cannot call out.
    quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    expect.set_options(timeout=120_000)  # On a busy machine, a page may take far longer than the default 5 s.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


def pytest_collection_finish():
    """mlcroissant's logger would close pytest's captured stderr when Prefect sets up its own logging."""
    if absl := sys.modules.get("absl.logging"):
        absl.get_absl_handler().python_handler.stream = io.StringIO()


@pytest.fixture(scope="session")
def peers():
    from benchmarks.peers import PEERS

    assert (PEERS / "clip-retrieval").exists(), "run `make peers` first, or `make test`"


@pytest.fixture
def s3(monkeypatch):
    """An S3 server on loopback, with a bucket named "bucket"."""
    import fsspec
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    address = "http://{}:{}".format(*server.get_host_and_port())
    options = {"endpoint_url": address, "key": "test", "secret": "test", "client_kwargs": {"region_name": "eu-west-1"}}
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    system = fsspec.filesystem("s3")
    system.makedirs("bucket", exist_ok=True)
    yield system
    server.stop()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With several workers, one starts Label Studio, and each file's fixtures are made once."""
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        item.add_marker(pytest.mark.xdist_group("studio" if "studio" in item.fixturenames else item.path.stem))

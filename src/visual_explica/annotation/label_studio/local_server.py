"""Installs and runs a workspace's own Label Studio."""

import logging
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from filelock import FileLock, Timeout
from pydantic import BaseModel, TypeAdapter

from visual_explica.core.environment import user_cache
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.files import read_record, write_atomically
from visual_explica.core.other_environments import has_python, install_apart, programs_in
from visual_explica.core.progress import stderr
from visual_explica.core.servers import LOOPBACK, require_free_port, running
from visual_explica.workspace.folder import Workspace

log = logging.getLogger(__name__)

# The forms' CSS targets this release's class names.
VERSION = "1.23.2"
# It installs on Python 3.14, and does not start there.
_NEWEST_MINOR = 13


class Login(BaseModel):
    """Label Studio takes these on its first start only, so they are made once and kept."""

    url: str
    username: str
    password: str
    token: str


@dataclass(frozen=True)
class LocalServer:
    login: Login
    invite_url: str
    process: subprocess.Popen[bytes]


def login_file(workspace: Workspace) -> Path:
    return workspace.label_studio / "login.json"


def read_login(workspace: Workspace) -> Login | None:
    path = login_file(workspace)
    fix = "Restore it, or delete its folder to start afresh: answers that a build has pulled are safe."
    return read_record(path, TypeAdapter(Login), fix) if path.exists() else None


@contextmanager
def run_server(
    workspace: Workspace, port: int, *, all_addresses: bool = False, option: str = "--port"
) -> Iterator[LocalServer]:
    folder = workspace.label_studio
    folder.mkdir(exist_ok=True)
    folder.chmod(0o700)  # Its database holds tokens too.
    workspace.images.mkdir(exist_ok=True)
    with _only_server(workspace):
        require_free_port(port, option)
        host = "0.0.0.0" if all_addresses else LOOPBACK
        command = [str(_install()), "start", "--no-browser", "--internal-host", host, "--port", str(port)]
        login = _save_login(workspace, f"http://{LOOPBACK}:{port}")
        log.info("Starting Label Studio. The first start in a workspace takes a minute or two.")
        environment = _environment(workspace, login)
        with running("Label Studio", command, environment, f"{login.url}/health", folder / "server.log") as process:
            yield LocalServer(login, _invite_url(login), process)


@contextmanager
def _only_server(workspace: Workspace) -> Iterator[None]:
    try:
        held = FileLock(workspace.label_studio / ".lock", blocking=False).acquire()
    except Timeout:
        raise InputError(f"This workspace's Label Studio is already running. See {login_file(workspace)}.") from None
    with held:
        yield


def _install() -> Path:
    """It gets an environment of its own, because its pins would drag Prefect back by several releases."""
    environment = user_cache() / f"label-studio-{VERSION}"
    installed = environment / "installed"
    environment.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{environment}.lock"):
        if not installed.exists() or not has_python(environment):
            log.info("Installing Label Studio %s into %s. This happens once.", VERSION, environment)
            with stderr.status("Installing Label Studio (800 MB)"):
                install_apart("Label Studio", environment, [f"label-studio=={VERSION}"], newest_minor=_NEWEST_MINOR)
            installed.touch()
    return programs_in(environment) / "label-studio"


def _save_login(workspace: Workspace, url: str) -> Login:
    new = Login(url=url, username="lead@example.org", password=secrets.token_urlsafe(15), token=secrets.token_hex(20))
    login = (read_login(workspace) or new).model_copy(update={"url": url})
    write_atomically(login_file(workspace), login.model_dump_json(indent=2) + "\n", mode=0o600)
    return login


def _environment(workspace: Workspace, login: Login) -> dict[str, str]:
    settings = {
        "USERNAME": login.username,
        "PASSWORD": login.password,
        "USER_TOKEN": login.token,
        "ENABLE_LEGACY_API_TOKEN": "true",
        "DISABLE_SIGNUP_WITHOUT_LINK": "true",
        "BASE_DATA_DIR": str(workspace.label_studio / "data"),
        "LOCAL_FILES_SERVING_ENABLED": "true",
        "LOCAL_FILES_DOCUMENT_ROOT": str(workspace.images),
        "HOST": "",  # Label Studio also reads a plain HOST, which shells and conda set for other ends.
        "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false",
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
        "FEATURE_FLAGS_OFFLINE": "true",
    }
    # Without this flag, the screen counts the tasks that one has seen, and so says "1 of 1" on the first.
    counter = {"fflag_fix_all_optic_79_task_count_is_wrong_short": "true"}
    return {f"LABEL_STUDIO_{name}": value for name, value in settings.items()} | counter


def _invite_url(login: Login) -> str:
    response = httpx.get(f"{login.url}/api/invite", headers={"Authorization": f"Token {login.token}"}, trust_env=False)
    if not response.is_success:
        raise ServiceError(
            "Label Studio refuses this workspace's token. Restore login.json, or delete the workspace's label-studio "
            "folder to start afresh: answers that a build has pulled are safe."
        )
    return str(httpx.URL(login.url).join(response.json()["invite_url"]))

"""How the policy paces requests. What each failure gets is in test_every_client.py."""

import re
from contextlib import suppress
from pathlib import Path
from typing import get_args

import anyio
import pytest
from openai.types import image_model
from openai.types.shared import chat_model

from visual_explica.core import kept_models
from visual_explica.services import policy
from visual_explica.services.failures import PassingError, PostponedError
from visual_explica.services.policy import Provider, Service

PROVIDER = Provider("It", "the key", "the address")


def fail(wait=None):
    raise PassingError("Busy.", 503, wait)


def test_fewer_requests_go_at_once_while_a_service_is_busy_and_more_afterwards():
    service, at_once, failures = Service(PROVIDER, at_once=8), [], [1] * 8
    running = 0

    async def send():
        nonlocal running
        running += 1
        at_once.append(running)
        await anyio.sleep(0.005)
        running -= 1
        if failures:
            fail(failures.pop() and None)

    async def send_all():
        async with anyio.create_task_group() as group:
            for _ in range(80):
                group.start_soon(service.call_together, send)

    anyio.run(send_all)
    assert max(at_once[:8]) == max(at_once[-20:]) == 8
    assert max(at_once[14:20]) <= 5


def test_a_request_that_always_fails_holds_up_no_other_and_an_outage_soon_ends_the_asking(monkeypatch):
    monkeypatch.setattr(policy, "PATIENCE_SECONDS", 0.05)
    service = Service(PROVIDER)
    for _ in range(5):
        with pytest.raises(PostponedError, match="Busy"):
            service.call(fail)
        assert service.call(lambda: "found") == "found"
    for _ in range(3):
        with suppress(PostponedError):
            service.call(fail)
    with pytest.raises(PostponedError, match="Busy"):
        service.call(lambda: pytest.fail("It was asked."))


def test_a_spent_quota_is_remembered_between_the_builds_of_serve_alone(monkeypatch):
    Service.kept(PROVIDER).hold(7200)
    assert not Service.kept(PROVIDER).is_resting
    monkeypatch.setattr(kept_models, "_models", {})
    Service.kept(PROVIDER).hold(7200)
    assert Service.kept(PROVIDER).is_resting


def test_the_hosted_models_that_we_name_are_current_by_openais_package():
    root = Path(__file__).parents[2]
    pages = [root / "README.md", *root.glob("docs/*.md"), *root.glob("flows/**/*.py")]
    named = {name for page in pages for name in re.findall(r"\bgpt-[\w.-]*\w", page.read_text())}
    current = {*get_args(chat_model.ChatModel), *get_args(image_model.ImageModel)}
    for module in (chat_model, image_model):
        notes = Path(module.__file__).read_text().partition("Deprecated values")[2]
        current -= set(re.findall('"([^" ]+)"', notes))
    assert named
    assert named <= current

"""One workspace is built with the real models. Tests get copies, whose caches spare them loading those again."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock
from uuid import uuid4

import pyarrow.parquet as pq
import pytest

import visual_explica as ve
from tests.support.commands import cli, settings, status
from tests.support.pictures import NAMES, views, write_corpus, write_csv
from visual_explica.core.files import file_sha256
from visual_explica.recipes.explica.picking.decisions import PickAnswer, PickLog
from visual_explica.workspace.folder import Workspace
from visual_explica_flows import explica_flow

FIXTURES = Path(__file__).parents[1] / "fixtures"

ASTRONAUT, ROCKET = "The astronaut posed in her orange space suit.", "The rocket stood ready on the launch pad."
CAT, COFFEE = "A tabby cat with green eyes kept Omar awake.", "Omar needed a cup of espresso."
PAGODA, FLOWER = "Mei walked to the pagoda above the lake.", 'Mei picked an orange <b>dahlia</b> for $note & "more".'
PAIRS = [(ASTRONAUT, ROCKET, "then", "after"), (CAT, COFFEE, "so", "because"), (PAGODA, FLOWER, "then", "after")]
SENTENCES = [sentence for pair in PAIRS for sentence in pair[:2]]


def pair_rows(sensitive=()):
    rows = [("pair_id", "sentence_a", "sentence_b", "connective", "socially_challenging")]
    for number, (first, second, forward, backward) in enumerate(PAIRS):
        marked = number in sensitive
        rows += [(number, first, second, forward, marked), (number, second, first, backward, marked)]
    return rows


@pytest.fixture(scope="session")
def prefect_api():
    from prefect.testing.utilities import prefect_test_harness

    with prefect_test_harness(server_startup_timeout=180):
        yield


@pytest.fixture(scope="session")
def seed_workspace(tmp_path_factory, prefect_api):
    """Three pairs and 24 pictures, waiting for a Label Studio."""
    root = tmp_path_factory.mktemp("seed") / "ws"
    pictures = {f"{name}-{number}.jpg": view for name in NAMES for number, view in enumerate(views(name))}
    corpus = write_corpus(root / "corpus", pictures)
    ve.build(root, pairs=write_csv(root / "pairs.csv", pair_rows()), corpus=corpus)
    return root


def copy_workspace(seed, target):
    """Without the seed's id, so that it gets a Label Studio project of its own."""
    return shutil.copytree(seed, target, ignore=shutil.ignore_patterns("workspace.json"), dirs_exist_ok=True)


@pytest.fixture
def workspace(seed_workspace, tmp_path):
    return copy_workspace(seed_workspace, tmp_path / "my wörkspace")


def data_hashes(release):
    files = json.loads((release / "manifest.json").read_text())["files"]
    return {name: sha256 for name, sha256 in files.items() if name.endswith((".parquet", ".tar"))}


class _PlannedError(Exception):
    pass


def open_offers(workspace):
    """Runs the real build up to the end of screening, and returns the offers that it would put before people."""
    plans = []

    def stop_here(plan, *_):
        plans.append(plan)
        raise _PlannedError

    with mock.patch.object(explica_flow, "keep_choices", stop_here), pytest.raises(_PlannedError):
        ve.build(workspace)
    return {sentence: ask.offer for sentence, ask in plans[0].to_ask().items()}


def stored(workspace, table):
    """The rows of one of the store's tables."""
    with closing(sqlite3.connect(workspace / "store.sqlite")) as store:
        return {key: json.loads(value) for key, value in store.execute(f"SELECT key, value FROM {table}")}


def change_store(workspace, statement):
    with closing(sqlite3.connect(workspace / "store.sqlite")) as store, store:
        store.execute(statement)


def answer(offer, choice, annotator="one@example.org", **fields):
    """`choice` is a position in the offer, or a kind of answer."""
    kind = {"kind": "pick", "pick": offer.offered[choice]} if isinstance(choice, int) else {"kind": choice}
    identity = {"annotator": annotator, "at": datetime.now(UTC), "answer_id": uuid4().hex, "task_id": "1"}
    return PickAnswer(**offer.model_dump() | kind | identity | fields)


def log_answers(workspace, choices):
    """Answers open offers without a server. Returns the ids picked."""
    offers = open_offers(workspace)
    answers = [answer(offers[sentence], choice) for sentence, choice in choices.items()]
    PickLog(Workspace(workspace).decisions).append(answers)
    return {each.sentence: each.pick for each in answers}


@pytest.fixture(scope="session")
def released_workspace(seed_workspace, tmp_path_factory):
    """Every sentence has its best hit, by a scripted answer."""
    root = copy_workspace(seed_workspace, tmp_path_factory.mktemp("released") / "ws")
    log_answers(root, dict.fromkeys(SENTENCES, 0))
    ve.build(root)
    return root


@pytest.fixture
def released(released_workspace, tmp_path):
    return copy_workspace(released_workspace, tmp_path / "released")


@pytest.fixture(scope="session")
def release(released_workspace):
    return released_workspace / "releases" / "1.0.0"


@pytest.fixture(scope="session")
def demo_workspace(tmp_path_factory, prefect_api):
    root = tmp_path_factory.mktemp("demo") / "ws"
    cli("demo", root)
    return root


def readable_text(release):
    """All that its files say. Parquet is compressed, so a search of its bytes could miss anything."""
    files = [path for path in release.rglob("*") if path.is_file()]
    tables = [str(pq.read_table(path).to_pylist()) for path in files if path.suffix == ".parquet"]
    return "".join([*tables, *(path.read_text(errors="ignore") for path in files)])


def contents(folder, but=()):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.relative_to(folder).parts[0] not in but)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def logged(workspace):
    return [json.loads(line) for line in (workspace / "annotations/decisions.jsonl").read_text().splitlines()]


def versions(workspace):
    return sorted(path.name for path in workspace.glob("releases/*"))


def rehash(release):
    """So that the checks beyond the hashes have to find the fault."""
    manifest = json.loads((release / "manifest.json").read_text())
    manifest["files"] = {name: file_sha256(release / name) for name in manifest["files"]}
    (release / "manifest.json").write_text(json.dumps(manifest))


@pytest.fixture
def index(tmp_path, cheap_encoder):
    def run(*corpus, expect=0, **more):
        options = {"encoder__model": cheap_encoder, "encoder__precision": "float32", "download__allow_private": True}
        paths = [part for each in corpus for part in ("--corpus", each)]
        result = cli("index", tmp_path / "ws", *paths, *settings(**options | more), expect=expect)
        return result.err if expect else status(tmp_path / "ws")["corpus"]

    return run

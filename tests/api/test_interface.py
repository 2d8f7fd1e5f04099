"""The functions of `visual_explica`, as a notebook or a script calls them."""

import asyncio
import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
import typer

import visual_explica as ve
from tests.support.chat import MODEL
from tests.support.commands import cli, status
from tests.support.web import photo_site, site_photos
from tests.support.workspaces import CAT, contents, data_hashes, pair_rows
from visual_explica.cli import app

NOTEBOOK = Path(__file__).parents[2] / "examples/build_and_score.ipynb"


def pairs_frame():
    header, *rows = pair_rows()
    return pd.DataFrame(rows, columns=header)


def right_answers(release):
    items = pd.read_parquet(release / "data/default")
    return pd.DataFrame({"item_id": items.item_id, "answer": items.earlier.map({"a": "left", "b": "right"})})


def run_python(code, folder):
    (folder / "script.py").write_text(code)
    # The tests' own environment has the product's variables already.
    kept = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name and name != "DO_NOT_TRACK"}
    done = subprocess.run([sys.executable, "script.py"], cwd=folder, env=kept, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ["build", "status", "evaluate", "score", "results", "verify", "publish"])
def test_each_function_has_its_commands_options(name):
    parameters = inspect.signature(getattr(ve, name)).parameters
    command = typer.main.get_command(app).commands[name]
    options = {each.opts[0][2:].replace("-", "_") for each in command.params if each.param_type_name == "option"}
    arguments = [each.name for each in command.params if each.param_type_name == "argument"]
    keywords = {each.name for each in parameters.values() if each.kind is each.KEYWORD_ONLY}
    assert [each for each in parameters if each not in keywords] == arguments
    assert keywords - {"on_scores"} == {"settings" if each == "set" else each for each in options - {"json"}}


def test_importing_changes_neither_the_environment_nor_logging_and_loads_nothing_heavy(tmp_path):
    code = """
import logging, os, sys
before = dict(os.environ)
from visual_explica import *
assert dict(os.environ) == before
loggers = logging.getLogger(), logging.getLogger("visual_explica")
assert [(each.handlers, each.level) for each in loggers] == [([], logging.WARNING), ([], logging.NOTSET)]
print(sorted({"pandas", "pyarrow", "prefect", "torch", "datasets", "inspect_ai"} & sys.modules.keys()))
"""
    assert run_python(code, tmp_path) == "[]\n"


def test_a_dataframe_gives_the_release_that_its_file_gives_and_is_kept(released, release, monkeypatch):
    shutil.rmtree(released / "releases")
    (released / "pairs.csv").unlink()
    monkeypatch.delenv("DO_NOT_TRACK")
    before = dict(os.environ)
    frame = pairs_frame().astype({"pair_id": float}).set_index("pair_id")
    settings = {"search.candidates": np.int64(10), "corpus.paths": released / "corpus"}
    built = ve.build(released, pairs=frame, ids=range(3), settings=settings)
    assert data_hashes(built.release_path) == data_hashes(release)
    assert dict(os.environ) == before
    assert ve.status(released).details == status(released) == built.details
    assert f"{ve.status(released)}\n" == cli("status", released).out
    assert "Nothing has changed" in cli("build", released).out


def test_a_build_that_waits_has_no_release_and_says_so_to_whoever_uses_it(workspace):
    waiting = ve.status(workspace)
    assert (waiting.release_path, waiting.details["sentences"]["waiting"]) == (None, 6)
    with pytest.raises(ve.InputError, match="release_path is None until"):
        ve.verify(waiting.release_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairs": pairs_frame().replace("because", "but")}, "The DataFrame `pairs`, row 4: .*'but'"),
        ({"pairs": pairs_frame().drop(columns="connective")}, "The DataFrame `pairs`: found no column named conn"),
        ({"pairs": pairs_frame().replace(CAT, pd.NA)}, "row 3: .*empty"),
        ({"pairs": pairs_frame()[:0]}, "is empty"),
        ({"pairs": pairs_frame().rename(columns={"sentence_b": "sentence_a"})}, "several columns named sentence_a"),
        ({"pairs": pair_rows()}, "must be a path or a DataFrame"),
        ({"settings": {"generation.enable": False}}, "Did you mean generation.enabled"),
        ({"settings": {"generation": {"enabled": False}}}, "there is no setting generation"),
        ({"settings": {"search.candidates": 11}}, "search.candidates cannot be 11"),
        ({"review": "people"}, "review.mode cannot be 'people'"),
        ({"recipe": "dates"}, "Choose from explica, chronology"),
        ({"events": pairs_frame()}, "--events is for the chronology recipe"),
        ({"ids": []}, "ids is empty"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(workspace, tmp_path, options, message):
    before = contents(workspace)
    with pytest.raises(ve.InputError, match=message):
        ve.build(workspace, **options)
    assert contents(workspace) == before
    with pytest.raises(ve.InputError):
        ve.build(tmp_path / "new/ws", **options)
    assert not (tmp_path / "new").exists()


def test_the_systems_errors_are_our_own(release, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ve.ExplainedError, match="file"):
        ve.score(release, right_answers(release), task="direction", out=tmp_path / "file")


def test_answers_in_a_dataframe_score_as_their_file_does_and_come_back_as_one(release, tmp_path):
    answers = right_answers(release)
    answers.loc[:1, "answer"] = ["=1+1", "None"]
    answers.to_csv(tmp_path / "answers.csv", index=False)
    scores = ve.score(release, answers, task="direction", out=tmp_path / "out")
    assert scores.figures["accuracy"].value == pytest.approx(4 / 6)
    printed = cli("score", release, tmp_path / "answers.csv", "--task", "direction", "--json").lines[0]
    assert scores.model_dump(mode="json") == printed
    ve.score(release, right_answers(release), task="direction", out=tmp_path / "out")

    results = ve.results(release, out=tmp_path / "out", zero_shot=False)
    assert sorted(each.figures["accuracy"].value for each in results.scores if each.kind == "model") == [4 / 6, 1]
    first = results.answers[results.answers.model == "answers"]
    assert (list(first.item_id), list(first.reply)) == (list(answers.item_id), list(answers.answer))
    assert first.correct.sum() == 4


def test_records_show_users_text_as_text(release):
    scores = ve.score(release, right_answers(release), task="direction", model="<b>mine</b>")
    assert "&lt;b&gt;mine" in scores._repr_html_()
    assert repr(scores).startswith("direction: 6 answered")


def test_a_damaged_release_raises_and_a_whole_one_is_published(released, tmp_path):
    release = ve.status(released).release_path
    assert ve.verify(release).version == "1.0.0"
    assert "manifest.json" in ve.publish(release, tmp_path / "store", dry_run=True).files
    assert not (tmp_path / "store").exists()
    assert ve.verify(ve.publish(release, tmp_path / "store").address).version == "1.0.0"
    (release / "README.md").write_text("changed")
    with pytest.raises(ve.DamagedReleaseError) as raised:
        ve.verify(release)
    assert [problem.partition(":")[0] for problem in raised.value.problems] == ["README.md"]


def test_fetching_and_evaluating_work_inside_a_running_event_loop(workspace, release, chat, tmp_path):
    files = {path: data + b"other bytes" for path, data in list(site_photos().items())[:2]}

    async def cell(origin):
        urls = pd.DataFrame({"url": [origin + path for path in files], "license": "cc0"})
        fetching = {"download.allow_private": True, "encoder.first_pass": "exact"}
        built = ve.build(workspace, corpus=[workspace / "corpus", urls], settings=fetching)
        options = {"model": MODEL, "task": "direction", "out": tmp_path / "out"}
        return built, ve.evaluate(release, **options), ve.evaluate(release, **options, dry_run=True)

    with photo_site(files) as sites:
        built, results, estimate = asyncio.run(cell(sites.origins[0]))
    assert built.details["corpus"]["indexed"] == 26
    assert [(each.task, each.answered) for each in results.scores] == [("direction", 6)]
    assert (estimate.requests, estimate.stored) == (0, 6)


def test_a_script_needs_no_main_guard_even_for_a_cluster(workspace, tmp_path):
    shutil.rmtree(workspace / "index")
    code = f"""
import visual_explica as ve
with open("starts", "a") as file:
    file.write("once")
built = ve.build({str(workspace)!r}, settings={{"compute.cluster": "local", "compute.workers": 1}})
print(built.details["corpus"]["indexed"])
"""
    assert run_python(code, tmp_path) == "24\n"
    assert (tmp_path / "starts").read_text() == "once"


def test_the_example_notebook_runs_in_jupyter(demo_workspace, chat, tmp_path):
    shutil.copytree(demo_workspace, tmp_path / "demo-workspace")
    notebook = nbformat.read(NOTEBOOK, 4)
    evaluation = 've.evaluate(status.release_path, model="openai-api/mock/m", task="direction").scores[0].answered'
    notebook.cells.append(nbformat.v4.new_code_cell(evaluation))
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [each for cell in notebook.cells for each in cell.get("outputs", ())]
    shown = [each["data"] for each in outputs if each["output_type"] == "execute_result"]
    assert '<td style="text-align: left">2 ready</td>' in shown[1]["text/html"]
    assert (shown[4]["text/plain"], shown[-1]["text/plain"]) == ("0.5", "4")

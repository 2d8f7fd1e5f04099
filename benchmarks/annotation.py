"""Sends 800 tasks to a local Label Studio, answers them all by script, and pulls the answers."""

import random
import socket
from contextlib import closing

from benchmarks.shared import DATA, figure, scratch, seconds
from visual_explica.annotation.label_studio.connection import connect, find_server
from visual_explica.annotation.label_studio.forms import Assignment, Extras
from visual_explica.annotation.label_studio.local_server import run_server
from visual_explica.annotation.label_studio.project import Project
from visual_explica.core.cache import Cache
from visual_explica.core.files import sha256
from visual_explica.pictures.records import Picture
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.picking.decisions import PickLog, PickOffer
from visual_explica.recipes.explica.picking.form import PICK_FORM
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.store import Store

TASKS = 800


def main() -> None:
    with closing(socket.create_server(("127.0.0.1", 0))) as probe:
        port = probe.getsockname()[1]
    with scratch() as folder, run_server(workspace := Workspace.create(folder, ExplicaConfig, {}), port):
        store, log, rng = ImageStore(workspace.images, Store(None)), PickLog(workspace.decisions), random.Random(0)
        for file in (file for name in ("photos", "more-photos") for file in (DATA / name / "images").iterdir()):
            store.add(Picture(image_id=sha256(data := file.read_bytes()), license="by"), data)
        pictures = store.ids()
        offers = [PickOffer(sentence=f"Sentence {n}.", round=1, offered=rng.sample(pictures, 10)) for n in range(TASKS)]

        def send() -> None:
            with connect(find_server(workspace)) as connection:
                Project(connection, workspace, PICK_FORM, Cache(None)).send(
                    [Assignment(each, Extras()) for each in offers], log.answers(), 1
                )

        def pull() -> None:
            with connect(find_server(workspace)) as connection:
                Project(connection, workspace, PICK_FORM, Cache(None)).pull(log)

        figure(f"Sending {TASKS} tasks, making previews of {len(pictures)} pictures", f"{seconds(send):.1f} s")
        with connect(find_server(workspace)) as connection:
            for task in list(connection.api.tasks.list(project=1, page_size=TASKS)):
                pick = {"from_name": "pick", "to_name": "sentence", "type": "choices"}
                connection.api.annotations.create(
                    task.id, result=[pick | {"value": {"choices": task.data["offer"]["offered"][:1]}}]
                )
        took = seconds(pull)
        figure(f"Pulling {len(log.answers())} answers", f"{took:.1f} s")

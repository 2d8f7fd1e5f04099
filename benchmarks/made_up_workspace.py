"""A workspace of any size whose pictures are noise, and whose searches and generator are scripted."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from PIL import Image

from visual_explica.core.files import sha256
from visual_explica.core.progress import track
from visual_explica.pictures.decoder import decode, encode_jpeg
from visual_explica.pictures.records import Candidate, Picture
from visual_explica.recipes.explica.findings import ExplicaStore, Ranking, Request, SentenceFacts
from visual_explica.recipes.explica.pairs import Connective, Item, Pair, Query
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.picking.planner import make_plan
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.steps.agenda import Agenda, keep_choices
from visual_explica.recipes.explica.steps.searching import PhotoFinder
from visual_explica.recipes.shared.build import Build
from visual_explica.recipes.workspaces import read_build
from visual_explica.workspace.folder import Workspace

# One picture in this many is a copy of the one before it, and one pair in as many shares a sentence with the last.
_EVERY = 6


def write_workspace(root: Path, *, pairs: int, pictures: int, settings: dict[str, object]) -> Workspace:
    """Stores the pictures and the pairs, as a build would have before its first search."""
    workspace = Workspace.create(root, ExplicaConfig, {"generation.enabled": False, **settings})
    with read_build(workspace) as build, build.findings.all_at_once():
        for number in track(range(pictures), "Making up pictures"):
            is_copy = number % _EVERY == 1
            data = encode_jpeg(_noise(number - is_copy, 60 if is_copy else 64), 90)
            build.store.add(Picture(image_id=sha256(data), license="cc0"), data)

        store = ExplicaStore(build.findings, build.store)
        table = {}
        for number in range(pairs):
            start = f"Start {number - (number % _EVERY == 1)}."
            table[str(number)] = Pair(number, (Item(start, f"End {number}.", Connective.THEN),))
        sentences = [sentence for pair in table.values() for sentence in pair.sentences]
        store.pairs.replace_all(table)
        store.sentences.replace_all(
            {one: SentenceFacts(Query(one, one, one, one), search_basis="x", generation_basis="x") for one in sentences}
        )
    ExplicaStatus(built=True).write(workspace.status)
    return workspace


def _noise(seed: int | str, side: int) -> Image.Image:
    image = Image.frombytes("RGB", (8, 8), random.Random(seed).randbytes(8 * 8 * 3))
    return image.resize((side, side), Image.Resampling.BICUBIC)


@contextmanager
def scripted_builds(workspace: Workspace, *, most_hits: int) -> Iterator["ScriptedBuild"]:
    with read_build(workspace) as build:
        yield ScriptedBuild(build, most_hits)


class ScriptedBuild:
    """Each text has up to `most_hits` hits, which follow from the text alone. Every picture passes screening."""

    def __init__(self, build: Build, most_hits: int) -> None:
        self.build = build
        self._config = build.workspace.config(ExplicaConfig)
        self._store = ExplicaStore(build.findings, build.store)
        self._image_ids = [
            one for one, picture in sorted(build.store.records.all().items()) if not picture.is_made_here
        ]
        self._most_hits = most_hits
        index = SimpleNamespace(is_empty=False, postponed=lambda _: None, search=self._search)
        screener = SimpleNamespace(inspector=build.inspector, screen=lambda _sentence, candidates, _: candidates)
        nothing = dict.fromkeys(("lack", "out_of_reach", "is_unstored"), lambda _: None)
        self._finder = PhotoFinder(
            index, screener, SimpleNamespace(fetch=list, **nothing), (), self._store, self._config
        )

    def plan(self) -> Plan:
        return make_plan(
            self._store.read(), PickLog(self.build.workspace.decisions), self._config, self.build.inspector
        )

    def run(self) -> Plan:
        """Does what is due, as a build does."""
        agenda = Agenda()
        while due := agenda.take(plan := self.plan()):
            if due.searches:
                self._finder.screen(self._finder.search(due.searches))
            for work in due.generations:
                self._store.rankings.put(work.request.key, self._generate(work.request))
        keep_choices(plan, self._store, PickLog(self.build.workspace.decisions), self.build.inspector)
        return plan

    def _generate(self, request: Request) -> Ranking:
        """An edit is its parent with a bright patch, whose place differs from one to the next."""
        images = self.build.store
        candidates = []
        for number in range(self._config.generation.candidates):
            image = _noise(f"{request.sentence} {number}", 64)
            if request.parent_id:
                image = decode(images.read(request.parent_id))
                image.paste("yellow", (24 + number, 24, 36 + number, 36))
            data = encode_jpeg(image, 90)
            made = {"origin": "generated", "license": "generated", "is_made_here": True}
            images.add(Picture(image_id=sha256(data), parent_id=request.parent_id, **made), data)
            candidates.append(Candidate(sha256(data), 0.2))
        return Ranking(request, "x", tuple(candidates), are_one_scene=bool(request.parent_id))

    def _search(self, texts: list, k: int) -> list[list[SimpleNamespace]]:
        rankings = []
        for text in texts:
            chance = random.Random(text.text)
            image_ids = chance.sample(self._image_ids, chance.randint(0, self._most_hits))
            scores = sorted((chance.uniform(0.1, 0.2) for _ in image_ids), reverse=True)
            hits = zip(image_ids, scores, strict=True)
            rankings.append([SimpleNamespace(score=score, listing=lambda one=one: one) for one, score in hits][:k])
        return rankings

"""Wires up the parts of an explica build. Each is made when it is first needed."""

from collections.abc import Sequence
from functools import cached_property

from visual_explica.generation.generator import Generator
from visual_explica.index.picture_search import PictureSearch
from visual_explica.recipes.explica.findings import ExplicaStore
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.picking.plan import Wanted
from visual_explica.recipes.explica.screening import for_a_sequence
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.steps.frames import rank_frames
from visual_explica.recipes.explica.steps.generating import PictureMaker
from visual_explica.recipes.explica.steps.releasing import PairGatherer
from visual_explica.recipes.explica.steps.reviewing import TaskSender
from visual_explica.recipes.explica.steps.screening import CandidateScreener
from visual_explica.recipes.explica.steps.searching import PhotoFinder
from visual_explica.recipes.shared.build import Build


class ExplicaParts:
    """In a `dry_run`, they ask no paid model and no service with a quota."""

    def __init__(self, build: Build, *, dry_run: bool = False) -> None:
        self._build = build
        self._dry_run = dry_run
        self.config = build.workspace.config(ExplicaConfig)
        self.store = ExplicaStore(build.findings, build.store)
        self.writer = build.asked_model(self.config.scenes.model, "scenes.model", dry_run=dry_run)
        self.judge = build.asked_model(self.config.judge.model, "judge.model", dry_run=dry_run)

    @cached_property
    def log(self) -> PickLog:
        return PickLog(self._build.workspace.decisions)

    @cached_property
    def index(self) -> PictureSearch:
        """The search over the index as it is when this is first used."""
        return self._build.search(self._build.rows, dry_run=self._dry_run)

    @cached_property
    def generator(self) -> Generator:
        build = self._build
        download = build.pictures.download
        return Generator(
            self.config.generation, build.store, build.notes, build.cache, download=download, dry_run=self._dry_run
        )

    @cached_property
    def finder(self) -> PhotoFinder:
        build = self._build
        return PhotoFinder(self.index, self._screener, build.pictures, build.given_up, self.store, self.config)

    def rank_frames(self, due: Sequence[Wanted]) -> None:
        build = self._build
        screening = for_a_sequence(self.config.screening)
        screener = CandidateScreener(screening, build.pictures, build.inspector, build.embedder)
        rank_frames(
            due, screener=screener, embedder=build.embedder, images=build.store, store=self.store, config=self.config
        )

    @cached_property
    def maker(self) -> PictureMaker:
        build = self._build
        return PictureMaker(self.generator, self._screener, build.embedder, build.store, self.store, self.config)

    @cached_property
    def sender(self) -> TaskSender:
        build = self._build
        return TaskSender(build.workspace, self.log, build.pictures, build.store, build.inspector, self.config.review)

    @cached_property
    def gatherer(self) -> PairGatherer:
        build = self._build
        return PairGatherer(self.log, self.store, build.pictures, build.inspector, build.evidence, self.config)

    @cached_property
    def _screener(self) -> CandidateScreener:
        build = self._build
        return CandidateScreener(self.config.screening, build.pictures, build.inspector, build.embedder)

"""Every setting of an explica build, and its presets."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, StrictBool

from visual_explica.core.files import file_sha256
from visual_explica.core.settings import (
    CLIP,
    CLIP_WEIGHTS,
    SIGLIP,
    ComputeConfig,
    CorpusConfig,
    DownloadConfig,
    EncoderConfig,
    GenerationConfig,
    IndexConfig,
    ProposingConfig,
    RecipeConfig,
    ReleaseConfig,
    ReviewSettings,
    SettingsSection,
    StudyConfig,
)


class PairsConfig(SettingsSection):
    file: str | None = Field(None, description="ExpliCa's CSV, a table of pairs or of steps, or a folder of videos.")
    parent: str | None = Field(None, description="A release to build on, as a folder or an address. `file` adds to it.")
    sha256: str | None = Field(None, description="The table's SHA-256, if `file` is a URL.")
    ids: str | None = Field(None, description='Exactly these pairs, as in "0-399,450". Unset: all not rated unrelated.')
    add_reverse: bool = Field(True, description="Add the other order of each pair that the table gives in one.")
    max_gap: int = Field(1, ge=1, le=20, description="How many steps apart two steps of a sequence may be paired.")
    subtitles: str = Field("en", description="The language to take where a video has subtitles in several.")
    extra_columns: tuple[str, ...] | StrictBool = Field(
        (), description='Your own columns to release, as in ["topic"]. true releases them all.'
    )


class TextConfig(SettingsSection):
    language: str = Field(
        "en", pattern=r"^[a-z]{2,3}$", description="The sentences' language. Names are masked only in English."
    )
    pipeline: str = Field("en_core_web_md", description="A spaCy pipeline's name or folder.")
    name_model: str = Field(
        "dslim/bert-base-NER", description='A transformers model that helps spaCy find names; "" for spaCy alone.'
    )
    query: Literal["natural", "lemmatized"] = Field(
        "natural", description="natural, or lemmatized for the paper's form with [PERSON]."
    )


class SearchConfig(ProposingConfig):
    candidates: int = Field(10, ge=1, le=10, description="Pictures offered for each sentence.")
    depth: int = Field(100, ge=10, le=10_000, description="How far down the ranking to look for replacements.")
    service: str | None = Field(
        None, pattern=r"^https?://", description="A `clip-retrieval back` to search as well, as in http://host:1234."
    )
    service_index: str | None = Field(None, description="The name of its index. Unset: its first.")


class ScreeningConfig(SettingsSection):
    time_cues: bool = Field(True, description='Drop pictures that show a year, date, clock time, "before", "step 2".')
    strict_text: bool = Field(False, description="Drop pictures that show any text.")
    sentence_leak: bool = Field(True, description="Drop pictures whose text spells out the sentence.")
    captions: bool = Field(True, description="Drop pictures with a subtitle or a caption laid over them.")
    max_text_area: float = Field(0.25, gt=0, le=1, description="Drop pictures with more of their area under text.")
    monochrome: bool = Field(True, description="Drop gray and sepia pictures, which void the grayscale control.")
    not_a_photo: bool = Field(True, description="Drop logos, icons, charts and screenshots.")
    unsafe: bool = Field(True, description="Drop sexual and gory pictures, as a best effort.")
    model: str = Field(SIGLIP, description="Judges those two, whichever encoder searches: this, or a folder with it.")
    min_side: int = Field(256, ge=1, description="Drop pictures whose shorter side has fewer pixels.")
    max_aspect_ratio: float = Field(3.0, ge=1, description="Drop pictures that are more times as long as wide.")
    near_duplicates: bool = Field(True, description="Offer only one of several copies of a picture.")


class ScenesConfig(SettingsSection):
    model: str | None = Field(None, description="A language model that writes scenes, named as for evaluate --model.")
    seed: int = Field(
        0, ge=0, description="Decides the order in which it gets a pair's sentences, and the cast's looks."
    )


class JudgeConfig(SettingsSection):
    model: str | None = Field(None, description="A vision model that judges candidates, named as for evaluate --model.")
    threshold: float = Field(0.5, ge=0, le=1, description='The lowest probability of "yes" that a draft accepts.')


class ReviewConfig(ReviewSettings):
    threshold: float | None = Field(
        None, ge=-1, le=1, description="The lowest cosine that auto accepts. Unset: the encoder's calibrated one."
    )
    max_rounds: int = Field(5, ge=1, description="Rounds for a sentence before it goes to the lead.")
    show_partner: bool = Field(True, description="Show annotators the pair's other sentence, and its picture.")
    reuse_pictures: bool = Field(False, description="Let one picture serve several sentences, though never one pair.")


class ExplicaReleaseConfig(ReleaseConfig):
    name: str = Field("", description="The dataset's name, for its card. Empty: Visual-ExpliCa for ExpliCa's pairs.")
    license: str | None = Field(
        None, description='The license of your own sentences, as in "cc-by-4.0". ExpliCa keeps its own.'
    )


class ExplicaConfig(RecipeConfig):
    COMMON = (
        "pairs.file",
        "pairs.ids",
        "corpus.paths",
        "corpus.hours",
        "download.contact",
        "review.mode",
        "review.annotators",
        "generation.enabled",
        "generation.url",
        "release.name",
        "release.creator",
        "release.license",
    )
    PINNED = (
        *RecipeConfig.PINNED,
        *(f"pairs.{key}" for key in ("add_reverse", "max_gap", "subtitles")),
        *(f"text.{key}" for key in ("pipeline", "name_model", "query")),
        *(f"search.{key}" for key in ("proposals", "caption_model")),
        *(f"generation.{key}" for key in ("model", "candidates", "size", "steps", "guidance", "negative_prompt")),
        "generation.seed",
        "scenes.seed",
    )
    PATHS = (*RecipeConfig.PATHS, "pairs.file", "pairs.parent", "search.caption_table")
    NAMES_OR_PATHS = (
        *RecipeConfig.NAMES_OR_PATHS,
        "text.pipeline",
        "text.name_model",
        "search.caption_model",
        "screening.model",
        "generation.model",
    )

    pairs: PairsConfig = PairsConfig()
    corpus: CorpusConfig = CorpusConfig()
    download: DownloadConfig = DownloadConfig()
    compute: ComputeConfig = ComputeConfig()
    text: TextConfig = TextConfig()
    scenes: ScenesConfig = ScenesConfig()
    encoder: EncoderConfig = EncoderConfig()
    search: SearchConfig = SearchConfig()
    screening: ScreeningConfig = ScreeningConfig()
    judge: JudgeConfig = JudgeConfig()
    review: ReviewConfig = ReviewConfig()
    generation: GenerationConfig = GenerationConfig()
    release: ExplicaReleaseConfig = ExplicaReleaseConfig()
    study: StudyConfig = StudyConfig()

    @classmethod
    def servers_names(cls, settings: Mapping[str, Any]) -> Collection[str]:
        return ["generation.model"] if settings.get("generation", {}).get("url") else []

    @classmethod
    def outdated_by(cls, changes: Mapping[str, object], settings: Mapping[str, Any]) -> Collection[str]:
        """The paper preset's hash and ids are those of ExpliCa's table, and hold only for a copy of that."""
        paper = PRESETS["paper"]
        saved = settings.get("pairs", {})
        new_table = changes.get("pairs.file")
        if saved.get("sha256") != paper["pairs.sha256"] or new_table in (None, paper["pairs.file"]):
            return []
        path = Path(str(new_table)).expanduser()
        if path.is_file() and file_sha256(path) == paper["pairs.sha256"]:
            return []
        return [f"pairs.{key}" for key in ("sha256", "ids") if saved.get(key) == paper[f"pairs.{key}"]]

    @property
    def index(self) -> IndexConfig:
        return IndexConfig(
            corpus=self.corpus,
            download=self.download,
            compute=self.compute,
            encoder=self.encoder,
            min_side=self.screening.min_side,
            service=self.search.service,
            service_index=self.search.service_index,
            proposing=ProposingConfig(**self.search.model_dump(include=set(ProposingConfig.model_fields))),
        )


PRESETS: dict[str, dict[str, object]] = {
    "default": {},
    "paper": {
        "pairs.file": (
            "https://raw.githubusercontent.com/martinadh/ExpliCa/87f8706e3869ca2f2a85a0d7d077a61f729f2a63"
            "/data/explica/explica.csv"
        ),
        "pairs.sha256": "28e6078164da1f315a52eebb6748701031cd016745e36296b691ef27eac23f63",
        "pairs.ids": "0-399",
        "corpus.paths": ["hf://datasets/fondant-ai/fondant-cc-25m"],
        # About 64,000 usable pictures, which a laptop fetches and embeds overnight.
        "corpus.limit": 1_000_000,
        "text.query": "lemmatized",
        "encoder.backend": "open_clip",
        "encoder.model": CLIP,
        "encoder.pretrained": CLIP_WEIGHTS,
        # In int8, a sixth of CLIP's top 10 would be other pictures.
        "encoder.finalists": 40,
    },
}

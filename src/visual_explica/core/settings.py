"""The settings that recipes share. Each description becomes a comment in `visual-explica.toml`."""

import re
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

# The model for which screening and automatic review are calibrated.
SIGLIP = "google/siglip-base-patch16-224"
# OpenAI trained CLIP with QuickGELU. Plain ViT-B-32 loads the same weights, warns, and embeds wrongly.
CLIP = "ViT-B-32-quickgelu"
CLIP_WEIGHTS = "openai"

Device = Annotated[Literal["auto", "cuda", "mps", "cpu"], Field(description="auto, cuda, mps or cpu.")]


class SettingsSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class CorpusConfig(SettingsSection):
    """A recipe may ask more of a corpus, by column names that are tried in order.

    `OTHER_NAMES` are for the roles that every listing has. `DETAILS` are its own, and one of `NEEDED` must be there.
    """

    OTHER_NAMES: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    DETAILS: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    NEEDED: ClassVar[tuple[str, ...]] = ()
    # The names in `DETAILS` that earlier releases did not read. A table that has one is indexed afresh.
    NEWER_NAMES: ClassVar[tuple[str, ...]] = ()

    paths: tuple[str, ...] = Field(
        (), description="Folders with a metadata.csv, URL tables, captions:TABLE, commons:, openverse:, and others."
    )
    limit: int | None = Field(
        None, ge=1, description="Rows to take from each URL table, evenly spread. Raise or remove it to add the rest."
    )
    usable: int | None = Field(None, ge=1, description="Stop fetching rows once this many pictures are indexed.")
    hours: float | None = Field(None, gt=0, description="Stop fetching rows after this many hours, over all runs.")
    fetch_unlikely: bool = Field(False, description="Also fetch the URLs that look like icons', after the others.")
    url_column: str | None = Field(None, description="A URL table's column of picture URLs. Unset: image_url or url.")
    license_column: str | None = Field(None, description="Its column of licenses. Unset: license_type or license.")
    page_column: str | None = Field(None, description="Its column of web pages. Unset: webpage_url or page_url.")
    author_column: str | None = Field(
        None, description="Its column of authors. Unset: author, creator or photographer."
    )
    embeddings_model: str | None = Field(
        None, description="The model behind clip-retrieval's embeddings, which record none. It must be encoder.model."
    )
    allow_no_derivatives: bool = Field(False, description="Use NoDerivatives pictures, though releases alter them.")
    allow_non_commercial: bool = Field(True, description="Use NonCommercial pictures. false leaves them out.")
    allow_unknown_licenses: bool = Field(False, description="Use pictures whose license is missing or not recognised.")

    @property
    def named_details(self) -> dict[str, str]:
        """Returns the columns that the user has named for the recipe's own roles."""
        return {}

    @property
    def detail_columns(self) -> dict[str, tuple[str, ...]]:
        """Returns the names to try for each of the recipe's own roles. A name that the user gave is the only one."""
        return dict(self.DETAILS) | {role: (name,) for role, name in self.named_details.items()}

    def warn_of_unread(self, origin: str, unread: Mapping[str, Sequence[str]]) -> None:
        """Lets a recipe warn of a table's columns that are not read. `unread` has some cells of each, if at hand."""


class DownloadConfig(SettingsSection):
    allow_private: bool = Field(False, description="Allow private, loopback and link-local addresses.")
    deadline_s: float = Field(20.0, gt=0, description="Seconds for one request, from connecting to its last byte.")
    max_bytes: int = Field(20_000_000, ge=1, description="The largest file to download.")
    connections: int = Field(256, ge=1, description="Requests at once, for each process.")
    per_host: int = Field(4, ge=1, description="Requests at once to one host, for each process.")
    proxy: str | None = Field(
        None,
        pattern=r"^(environment|https?://.+)$",
        description='A proxy\'s address, or "environment" for HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Unset: none.',
    )
    contact: str | None = Field(
        None, pattern=r"^[ -~]*$", description="A URL or address for the user agent, where site owners can reach you."
    )


class ComputeConfig(SettingsSection):
    cluster: str | None = Field(
        None,
        pattern=r"^(local|slurm|(tcp|tls)://.+)$",
        description='Where shards run, with Dask: "local", "slurm" or a scheduler\'s tcp:// address. Unset: here.',
    )
    workers: int = Field(2, ge=1, description="Dask workers to start, or the number that the scheduler has.")
    gpu_workers: bool = Field(False, description="Run shards only on workers started with --resources GPU=1.")
    shard_rows: int = Field(5000, ge=1, description="Rows of a URL table in each shard, the unit of work.")


class EncoderConfig(SettingsSection):
    backend: Literal["transformers", "open_clip"] = Field("transformers", description="transformers or open_clip.")
    model: str = Field(
        SIGLIP,
        description="For transformers, a model's name or folder. For open_clip, an architecture or a model folder.",
    )
    pretrained: str | None = Field(None, description="For an open_clip architecture: a weights tag or a checkpoint.")
    device: Device = "auto"
    precision: Literal["auto", "float32"] = Field(
        "auto", description="auto embeds pictures in int8 on a CPU and float16 on a GPU, if that matches float32."
    )
    first_pass: Literal["auto", "clip", "exact"] = Field(
        "auto", description="clip indexes with CLIP, and this encoder scores its best hits. auto: clip for URL tables."
    )
    finalists: int = Field(0, ge=0, description="How many of each search's best hits to score again in float32.")
    batch_size: int = Field(128, ge=1, description="Pictures or queries embedded at once.")


class ReleaseConfig(SettingsSection):
    name: str = Field(min_length=1, description="The dataset's name, for its card.")
    creator: str | None = Field(None, pattern=r"^[^@]*$", description="Who publishes it. No e-mail address.")
    url: str | None = Field(None, description="The web address under which it will be published, without its version.")
    license: str | None = Field(None, description='The license of the collection, as in "CC BY 4.0".')
    max_side: int = Field(768, ge=64, description="Released pictures are at most this many pixels long.")
    jpeg_quality: int = Field(92, ge=50, le=100, description="The JPEG quality of released pictures.")


class GenerationConfig(SettingsSection):
    enabled: bool = Field(True, description="Generate pictures when no photo fits. false does without.")
    url: str | None = Field(
        None, pattern=r"^https?://", description="A server with the images API, ending in /v1. Unset: generate here."
    )
    server: Literal["auto", "stable-diffusion.cpp", "localai"] = Field(
        "auto",
        description='The kind of server, if it is "stable-diffusion.cpp" or "localai".',
    )
    pairs: Literal["separate", "edited"] = Field(
        "separate", description="edited: generate a whole pair, with one picture as an edit of the other."
    )
    max_pictures: int | None = Field(None, ge=0, description="The most pictures to generate, over all runs.")
    allow_cpu: bool = Field(False, description="Generate on a machine without a GPU, which is very slow.")
    model: str = Field("segmind/SSD-1B", description="A diffusers model's name or folder, or the server's model.")
    variant: str | None = Field(None, description='The weights variant to load. Unset: "fp16" for SSD-1B, else none.')
    device: Device = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = Field(
        "auto", description="A local model's precision. auto: float16 for a UNet, bfloat16 for a transformer."
    )
    candidates: int = Field(4, ge=1, le=10, description="Pictures generated for each prompt.")
    size: int = Field(1024, ge=64, multiple_of=8, description="Their width and height in pixels.")
    steps: int = Field(25, ge=1, description="Denoising steps.")
    guidance: float = Field(9.0, ge=0, description="Guidance scale.")
    negative_prompt: str = Field(
        "text, letters, watermark, logo, drawing, cartoon, black and white, sepia, blurry, deformed, nudity",
        description="What to steer away from.",
    )
    seed: int = Field(0, ge=0, description="Each picture's own seed derives from this and what it is to show.")
    batch_size: int = Field(4, ge=1, description="Pictures generated at once. Halved when GPU memory runs out.")


class ReviewSettings(SettingsSection):
    """Who decides about pictures. A recipe may add to it."""

    mode: Literal["label-studio", "auto"] = Field(
        "label-studio", description="label-studio: people pick or check the pictures. auto: nobody does, for drafts."
    )
    annotators: int = Field(1, ge=1, le=3, description="People who answer each task.")
    max_skips: int = Field(3, ge=1, description="Skips and unusable answers for a task before it goes to the lead.")

    @property
    def is_automatic(self) -> bool:
        return self.mode == "auto"


class StudyConfig(SettingsSection):
    tasks: tuple[str, ...] = Field(
        (), description="The tasks that people answer. Empty: those that show pictures alone."
    )
    raters: int = Field(3, ge=1, le=50, description="People who answer each question.")
    limit: int | None = Field(
        None, ge=1, description="Only this many items of each task, as for `evaluate`. Unset: all."
    )
    min_seconds: float = Field(1.0, ge=0, description="Flag a rater whose median time for an answer is shorter.")
    max_failed_checks: float = Field(0.25, ge=0, le=1, description="Flag one who fails a larger share of the checks.")
    link: bool = Field(True, description="Whether the link admits newcomers. Those who have begun can always finish.")
    minutes: float = Field(10, ge=1, le=240, description="How long each rater's share takes at most.")
    seconds_per_question: float = Field(10, ge=1, description="The pace for which shares are sized.")
    idle_minutes: float = Field(5, gt=0, description="After this long without an answer, a share goes to someone else.")
    places: int | None = Field(None, ge=1, description="The most people who get a share. Unset: three times the need.")
    leave_out: tuple[str, ...] = Field((), description="The ids of people who get no share.")
    hourly_rate: float = Field(12, ge=0, description="What a rater is paid for an hour, in any currency.")
    platform_fee: float = Field(0.33, ge=0, description="What the platform charges on top, as a share of the pay.")
    url: str | None = Field(
        None, pattern=r"^https?://[^?#]+$", description="The page's address at your tunnel or proxy."
    )
    return_url: str | None = Field(
        None, pattern=r"^https?://", description="The way back to the platform, with {code} in it. Unset: Prolific's."
    )
    completion_code: str | None = Field(None, description="The code for a finished share. Unset: a random one.")
    no_consent_code: str | None = Field(None, description="The code for someone who does not consent.")
    failed_checks_code: str | None = Field(None, description="The code for someone who fails the attention checks.")


class ProposingConfig(SettingsSection):
    """How sources that propose rows are searched. They are part of a recipe's `search` section."""

    proposals: int = Field(
        50, ge=1, le=1000, description="The most rows embedded for a query, from each source that proposes."
    )
    caption_model: str = Field(
        "sentence-transformers/all-MiniLM-L6-v2", description='Reorders the captions that words find; "" for none.'
    )
    caption_column: str | None = Field(None, description="A caption table's column of captions. Unset: caption.")
    caption_table: str | None = Field(None, description="A second table that has the captions.")
    caption_join: str | None = Field(None, description="The column that the two tables share.")


class IndexConfig(SettingsSection):
    """What indexing and searching take from any recipe's settings. `service` is a `clip-retrieval back`."""

    corpus: CorpusConfig
    download: DownloadConfig
    compute: ComputeConfig
    encoder: EncoderConfig
    min_side: int
    service: str | None = None
    service_index: str | None = None
    proposing: ProposingConfig = ProposingConfig()


class RecipeConfig(SettingsSection):
    """A recipe's settings: each field is a section of the file.

    `NAME` stands at the top of the file, unless it is the default recipe's. The other class variables hold dotted keys.
    `COMMON` are the settings that most people need. Stored results depend on those in `PINNED`, so the file states them
    even at their defaults, which a later version may change.
    """

    NAME: ClassVar[str | None] = None
    COMMON: ClassVar[tuple[str, ...]] = ()
    PINNED: ClassVar[tuple[str, ...]] = (
        "encoder.backend",
        "encoder.model",
        "review.annotators",
        "release.max_side",
        "release.jpeg_quality",
    )
    PATHS: ClassVar[tuple[str, ...]] = ("corpus.paths",)
    NAMES_OR_PATHS: ClassVar[tuple[str, ...]] = ("corpus.embeddings_model", "encoder.model", "encoder.pretrained")

    if TYPE_CHECKING:  # Each recipe lists these among its own sections, and so decides their order in the file.
        review: ReviewSettings = ReviewSettings()
        study: StudyConfig = StudyConfig()

    @classmethod
    def servers_names(cls, settings: Mapping[str, Any]) -> Collection[str]:
        """Returns those of `NAMES_OR_PATHS` that go to a server under these settings, and so are no paths here."""
        return ()

    @classmethod
    def outdated_by(cls, changes: Mapping[str, object], settings: Mapping[str, Any]) -> Collection[str]:
        """Returns those of the saved `settings` that describe an input which `changes` replace."""
        return ()

    @property
    @abstractmethod
    def index(self) -> IndexConfig: ...


def split_source(address: str) -> tuple[str | None, str]:
    """Returns the kind and the location of a source such as captions:TABLE. Any other corpus has no kind."""
    found = re.fullmatch(r"([a-z]{4,}):(?!//)(.*)", address, re.DOTALL)
    return (found[1], found[2]) if found else (None, address)

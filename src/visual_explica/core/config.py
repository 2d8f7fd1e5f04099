"""Every setting of a build. Each description becomes a comment in `visual-explica.toml`."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Device = Annotated[Literal["auto", "cuda", "mps", "cpu"], Field(description="auto, cuda, mps or cpu.")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class PairsConfig(Section):
    file: str | None = Field(None, description="ExpliCa's CSV, or a table of sentence_a, sentence_b and connective.")
    sha256: str | None = Field(None, description="The table's SHA-256, if `file` is a URL.")
    ids: str | None = Field(None, description='Exactly these pairs, as in "0-399,450". Unset: all not rated unrelated.')


class CorpusConfig(Section):
    paths: tuple[str, ...] = Field(
        (), description="Folders with a metadata.csv, URL tables, or output of img2dataset or clip-retrieval."
    )
    limit: int | None = Field(
        None, ge=1, description="Rows to take from each URL table, evenly spread. Raise or remove it to add the rest."
    )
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
    allow_unknown_licenses: bool = Field(False, description="Use pictures whose license is missing or not recognised.")


class DownloadConfig(Section):
    allow_private: bool = Field(False, description="Allow private, loopback and link-local addresses.")
    deadline_s: float = Field(20.0, gt=0, description="Seconds for one request, from connecting to its last byte.")
    max_bytes: int = Field(20_000_000, ge=1, description="The largest file to download.")
    connections: int = Field(256, ge=1, description="Requests at once, for each process.")
    per_host: int = Field(4, ge=1, description="Requests at once to one host, for each process.")
    contact: str | None = Field(
        None, pattern=r"^[ -~]*$", description="A URL or address for the user agent, where site owners can reach you."
    )


class ComputeConfig(Section):
    cluster: str | None = Field(
        None,
        pattern=r"^(local|slurm|(tcp|tls)://.+)$",
        description='Where shards run, with Dask: "local", "slurm" or a scheduler\'s tcp:// address. Unset: here.',
    )
    workers: int = Field(2, ge=1, description="Dask workers to start, or the number that the scheduler has.")
    gpu_workers: bool = Field(False, description="Run shards only on workers started with --resources GPU=1.")
    shard_rows: int = Field(5000, ge=1, description="Rows of a URL table in each shard, the unit of work.")


class TextConfig(Section):
    pipeline: str = Field("en_core_web_md", description="A spaCy pipeline's name or folder.")
    name_model: str = Field(
        "dslim/bert-base-NER", description='A transformers model that helps spaCy find names; "" for spaCy alone.'
    )
    query: Literal["natural", "lemmatized"] = Field(
        "natural", description="natural, or lemmatized for the paper's form with [PERSON]."
    )


class EncoderConfig(Section):
    backend: Literal["transformers", "open_clip"] = Field("transformers", description="transformers or open_clip.")
    model: str = Field(
        "google/siglip-base-patch16-224",
        description="For transformers, a model's name or folder. For open_clip, an architecture or a model folder.",
    )
    pretrained: str | None = Field(None, description="For an open_clip architecture: a weights tag or a checkpoint.")
    device: Device = "auto"
    precision: Literal["auto", "float32"] = Field(
        "auto", description="auto embeds pictures in int8 on a CPU and float16 on a GPU, if that matches float32."
    )
    batch_size: int = Field(128, ge=1, description="Pictures or queries embedded at once.")


class SearchConfig(Section):
    candidates: int = Field(10, ge=1, le=10, description="Pictures offered for each sentence.")
    depth: int = Field(100, ge=10, le=10_000, description="How far down the ranking to look for replacements.")
    service: str | None = Field(
        None, pattern=r"^https?://", description="A `clip-retrieval back` to search as well, as in http://host:1234."
    )
    service_index: str | None = Field(None, description="The name of its index. Unset: its first.")


class ScreeningConfig(Section):
    time_cues: bool = Field(True, description='Drop pictures that show a year, date, clock time, "before", "step 2".')
    strict_text: bool = Field(False, description="Drop pictures that show any text.")
    sentence_leak: bool = Field(True, description="Drop pictures whose text spells out the sentence.")
    max_text_area: float = Field(0.25, gt=0, le=1, description="Drop pictures with more of their area under text.")
    monochrome: bool = Field(True, description="Drop gray and sepia pictures, which void the grayscale control.")
    not_a_photo: bool = Field(True, description="Drop logos, icons, charts and screenshots.")
    unsafe: bool = Field(True, description="Drop sexual and gory pictures, as a best effort.")
    min_side: int = Field(256, ge=1, description="Drop pictures whose shorter side has fewer pixels.")
    max_aspect_ratio: float = Field(3.0, ge=1, description="Drop pictures that are more times as long as wide.")
    near_duplicates: bool = Field(True, description="Offer only one of several copies of a picture.")


class ReviewConfig(Section):
    mode: Literal["label-studio", "auto"] = Field(
        "label-studio", description="label-studio: people pick. auto: the best score wins, for drafts."
    )
    threshold: float | None = Field(
        None, ge=-1, le=1, description="The lowest cosine that auto accepts. Unset: the encoder's calibrated one."
    )
    annotators: int = Field(1, ge=1, le=3, description="People who answer each sentence.")
    max_rounds: int = Field(5, ge=1, description="Rounds for a sentence before it goes to the lead.")
    max_skips: int = Field(3, ge=1, description="Skips and unusable answers in a round before it goes to the lead.")
    reuse_pictures: bool = Field(False, description="Let one picture serve several sentences, though never one pair.")


class GenerationConfig(Section):
    enabled: bool = Field(True, description="Generate pictures when no photo fits. false excludes those pairs.")
    allow_cpu: bool = Field(False, description="Generate on a machine without a GPU, which is very slow.")
    model: str = Field("segmind/SSD-1B", description="A diffusers text-to-image model's name or folder.")
    variant: str | None = Field(None, description='The weights variant to load. Unset: "fp16" for SSD-1B, else none.')
    device: Device = "auto"
    candidates: int = Field(4, ge=1, le=10, description="Pictures generated for each sentence.")
    size: int = Field(1024, ge=64, multiple_of=8, description="Their width and height in pixels.")
    steps: int = Field(25, ge=1, description="Denoising steps.")
    guidance: float = Field(9.0, ge=0, description="Guidance scale.")
    negative_prompt: str = Field(
        "text, letters, watermark, logo, drawing, cartoon, black and white, sepia, blurry, deformed, nudity",
        description="What to steer away from.",
    )
    seed: int = Field(0, ge=0, description="Each picture's own seed derives from this and its sentence.")
    batch_size: int = Field(4, ge=1, description="Pictures generated at once. Halved when GPU memory runs out.")


class ReleaseConfig(Section):
    name: str = Field("Visual-ExpliCa", min_length=1, description="The dataset's name, for its card.")
    creator: str | None = Field(None, pattern=r"^[^@]*$", description="Who publishes it. No e-mail address.")
    url: str | None = Field(None, description="Where it will be published.")
    license: str | None = Field(
        None, description='The license of your own sentences, as in "cc-by-4.0". ExpliCa keeps its own.'
    )
    max_side: int = Field(768, ge=64, description="Released pictures are at most this many pixels long.")
    jpeg_quality: int = Field(92, ge=50, le=100, description="The JPEG quality of released pictures.")


class Config(Section):
    pairs: PairsConfig = PairsConfig()
    corpus: CorpusConfig = CorpusConfig()
    download: DownloadConfig = DownloadConfig()
    compute: ComputeConfig = ComputeConfig()
    text: TextConfig = TextConfig()
    encoder: EncoderConfig = EncoderConfig()
    search: SearchConfig = SearchConfig()
    screening: ScreeningConfig = ScreeningConfig()
    review: ReviewConfig = ReviewConfig()
    generation: GenerationConfig = GenerationConfig()
    release: ReleaseConfig = ReleaseConfig()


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
        # OpenAI trained with QuickGELU. Plain ViT-B-32 loads the same weights, warns, and embeds wrongly.
        "encoder.model": "ViT-B-32-quickgelu",
        "encoder.pretrained": "openai",
    },
}

"""Every setting of a chronology build."""

from pydantic import Field

from visual_explica.core.settings import (
    ComputeConfig,
    CorpusConfig,
    DownloadConfig,
    EncoderConfig,
    IndexConfig,
    RecipeConfig,
    ReleaseConfig,
    ReviewSettings,
    SettingsSection,
    StudyConfig,
)


class DatedCorpusConfig(CorpusConfig):
    """The columns of a dated collection. After the plain names come those of the Met and of Cleveland's museum."""

    OTHER_NAMES = {
        "url": ("image_web", "primaryImageSmall", "primaryImage"),
        "webpage_url": ("Link Resource", "objectURL"),
        "rights": ("share_license_status", "Is Public Domain"),
        "author": ("Artist Display Name", "creators"),
        "copyright": ("credit",),
    }
    DETAILS = {
        "date": ("date", "date_taken", "Object Date", "creation_date", "year"),
        "year_from": ("year_from", "Object Begin Date", "creation_date_earliest"),
        "year_to": ("year_to", "Object End Date", "creation_date_latest"),
        "era": ("era", "dynasty", "Period"),
        "category": ("category", "Classification", "type", "Department"),
        "object": ("object_id", "object_number", "accession_number"),
    }
    NEEDED = ("date", "year_from", "year_to", "era")

    fetch_unlikely: bool = Field(True, description="false puts off the URLs that look like icons'.")


class EventsConfig(SettingsSection):
    file: str | None = Field(None, description="A table of text, and date or year. Unset: there is no event task.")


class DateScreeningConfig(SettingsSection):
    visible_dates: bool = Field(True, description="Drop pictures in which OCR reads a date, a reign mark or a legend.")
    allow_dates_in: tuple[str, ...] = Field((), description="Categories for which that rule is off.")
    min_side: int = Field(160, ge=1, description="Drop pictures whose shorter side has fewer pixels.")
    max_aspect_ratio: float = Field(5.0, ge=1, description="Drop pictures that are more times as long as wide.")


class ItemsConfig(SettingsSection):
    """How items are sampled. Changing any of these but `max_items` has all items drawn afresh."""

    eras: str = Field(
        "auto", description="auto, dynasties, centuries, decades, or a table of name, year_from and year_to."
    )
    era_options: int = Field(5, ge=2, le=10, description="The most eras to choose from in a question.")
    balance_eras: bool = Field(True, description="Ask about each era of a category equally often.")
    min_gap: int = Field(5, ge=1, description="The fewest years between any two pictures of an item.")
    max_uses: int = Field(2, ge=1, description="The most items of one task that a picture is in.")
    max_items: int = Field(1000, ge=5, description="The most items of one task, in each split.")
    train_share: float = Field(0.0, ge=0, lt=1, description="The share of objects and events for a train split.")
    seed: int = Field(0, ge=0, description="Decides every draw.")


class ChronologyReleaseConfig(ReleaseConfig):
    name: str = Field("Chronology", min_length=1, description="The dataset's name, for its card.")


class ChronologyConfig(RecipeConfig):
    NAME = "chronology"
    PATHS = (*RecipeConfig.PATHS, "events.file")
    NAMES_OR_PATHS = (*RecipeConfig.NAMES_OR_PATHS, "items.eras")

    corpus: DatedCorpusConfig = DatedCorpusConfig()
    events: EventsConfig = EventsConfig()
    download: DownloadConfig = DownloadConfig()
    compute: ComputeConfig = ComputeConfig()
    encoder: EncoderConfig = EncoderConfig()
    screening: DateScreeningConfig = DateScreeningConfig()
    review: ReviewSettings = ReviewSettings()
    items: ItemsConfig = ItemsConfig()
    release: ChronologyReleaseConfig = ChronologyReleaseConfig()
    study: StudyConfig = StudyConfig()

    @property
    def index(self) -> IndexConfig:
        shared = {name: getattr(self, name) for name in ("corpus", "download", "compute", "encoder")}
        return IndexConfig(**shared, min_side=self.screening.min_side)

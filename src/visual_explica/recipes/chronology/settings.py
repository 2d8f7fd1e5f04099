"""Every setting of a chronology build."""

from collections.abc import Mapping, Sequence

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
from visual_explica.recipes.chronology.date_columns import warn_of_unread_dates
from visual_explica.recipes.chronology.dates.spans import DEFAULT_CIRCA_YEARS

# Tate, the Walters, the National Gallery of Art and the Art Institute of Chicago use these.
_NEWER_DATES = ("dateText", "displaydate", "date_display")
_NEWER_STARTS = ("DateBeginYear", "beginyear", "date_start")
_NEWER_ENDS = ("DateEndYear", "endyear", "date_end")


class DatedCorpusConfig(CorpusConfig):
    """The columns of a dated collection. After the plain names come those of museums' tables.

    `year` comes last, since a table that also has a date in words may give only that date's first year there.
    """

    OTHER_NAMES = {
        "url": ("image_web", "primaryImageSmall", "primaryImage"),
        "webpage_url": ("Link Resource", "objectURL"),
        "rights": ("share_license_status", "Is Public Domain"),
        "author": ("Artist Display Name", "creators"),
        "copyright": ("credit",),
    }
    DETAILS = {
        "date": ("date", "date_taken", "Object Date", "creation_date", *_NEWER_DATES, "year"),
        "year_from": ("year_from", "Object Begin Date", "creation_date_earliest", *_NEWER_STARTS),
        "year_to": ("year_to", "Object End Date", "creation_date_latest", *_NEWER_ENDS),
        "era": ("era", "dynasty", "Period"),
        "category": ("category", "Classification", "type", "Department"),
        "object": ("object_id", "object_number", "accession_number"),
    }
    NEEDED = ("date", "year_from", "year_to", "era")
    NEWER_NAMES = (*_NEWER_DATES, *_NEWER_STARTS, *_NEWER_ENDS)

    fetch_unlikely: bool = Field(True, description="false puts off the URLs that look like icons'.")
    date_column: str | None = Field(
        None, description="The column of dates in words. Unset: date, dateText or the like."
    )
    year_from_column: str | None = Field(None, description="The column of first years. Unset: year_from or the like.")
    year_to_column: str | None = Field(None, description="The column of last years. Unset: year_to or the like.")
    era_column: str | None = Field(None, description="The column of eras. Unset: era, dynasty or Period.")

    @property
    def named_details(self) -> dict[str, str]:
        named = {
            "date": self.date_column,
            "year_from": self.year_from_column,
            "year_to": self.year_to_column,
            "era": self.era_column,
        }
        return {role: name for role, name in named.items() if name}

    def warn_of_unread(self, origin: str, unread: Mapping[str, Sequence[str]]) -> None:
        warn_of_unread_dates(origin, unread)


class DatesConfig(SettingsSection):
    circa_years: int = Field(
        DEFAULT_CIRCA_YEARS, ge=1, le=100, description='The years that "ca." means either way. Museums use 5 to 25.'
    )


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
    COMMON = (
        "corpus.paths",
        "corpus.date_column",
        "events.file",
        "download.contact",
        "review.mode",
        "review.annotators",
        "items.eras",
        "items.max_items",
        "items.train_share",
        "release.name",
        "release.creator",
        "release.license",
    )
    PINNED = (
        *RecipeConfig.PINNED,
        "dates.circa_years",
        *(f"items.{key}" for key in ("era_options", "balance_eras", "min_gap", "max_uses", "seed")),
    )
    PATHS = (*RecipeConfig.PATHS, "events.file")
    NAMES_OR_PATHS = (*RecipeConfig.NAMES_OR_PATHS, "items.eras")

    corpus: DatedCorpusConfig = DatedCorpusConfig()
    dates: DatesConfig = DatesConfig()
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
        # Screening needs every picture's own vector, so a first pass would only add work.
        encoder = self.encoder.model_copy(update={"first_pass": "exact"})
        shared = {name: getattr(self, name) for name in ("corpus", "download", "compute")}
        return IndexConfig(**shared, encoder=encoder, min_side=self.screening.min_side)

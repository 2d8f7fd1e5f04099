"""All that may enter a release. Whatever is not listed here stays in the workspace, also if it is added later.

Rows may have the columns of their recipe's `Layout`, which include those that the user has named. `Content` cuts its
rows down to those when it is made, so no writer ever holds another cell.
"""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from visual_explica.core.models import model_name, public_name
from visual_explica.core.settings import RecipeConfig
from visual_explica.release.tables import TEXT_LIST, Row
from visual_explica.workspace.settings_file import map_paths

# The columns of images.parquet and votes.parquet, with their types. Add to them, never change them.
PICTURE_COLUMNS = {
    **dict.fromkeys(("image_id", "origin", "selected_by"), "string"),
    "picked_by": TEXT_LIST,
    **dict.fromkeys(("license", "license_url", "source_url", "webpage_url", "author", "title", "copyright"), "string"),
    **dict.fromkeys(("sha256", "gray_sha256"), "string"),
    **dict.fromkeys(("width", "height"), "int32"),
    **dict.fromkeys(("changes", "ocr_text", "model", "model_revision", "prompt"), "string"),
    "seed": "int64",
}
VOTE_COLUMNS = {**dict.fromkeys(("task", "key", "rater", "answer"), "string"), "seconds": "float64"}

# The settings of any recipe that the manifest and the card give, by section. The others hold servers, addresses, codes
# and people's ids, or say nothing of a release.
_SETTINGS = {
    "pairs": "file sha256 ids add_reverse max_gap subtitles extra_columns",
    "corpus": (
        "paths limit usable hours fetch_unlikely url_column license_column page_column author_column embeddings_model "
        "allow_no_derivatives allow_non_commercial allow_unknown_licenses "
        "date_column year_from_column year_to_column era_column"
    ),
    "text": "language pipeline name_model query",
    "scenes": "model seed",
    "encoder": "backend model pretrained device precision first_pass finalists batch_size",
    "search": "proposals caption_model caption_column caption_table caption_join candidates depth service_index",
    "screening": (
        "time_cues strict_text sentence_leak captions max_text_area monochrome not_a_photo unsafe model min_side "
        "max_aspect_ratio near_duplicates visible_dates allow_dates_in"
    ),
    "judge": "model threshold",
    "review": "mode annotators max_skips threshold max_rounds show_partner reuse_pictures",
    "generation": (
        "enabled pairs max_pictures allow_cpu model variant device dtype candidates size steps guidance "
        "negative_prompt seed batch_size"
    ),
    "dates": "circa_years",
    "events": "file",
    "items": "eras era_options balance_eras min_gap max_uses max_items train_share seed",
    "release": "name creator url license max_side jpeg_quality",
    "study": "tasks raters limit min_seconds max_failed_checks",
}
# A card gives these in places of their own.
_ELSEWHERE_ON_THE_CARD = ("release.name", "release.creator", "release.url", "release.license")


def only_columns(rows: Iterable[Row], columns: Collection[str]) -> list[Row]:
    """Returns the rows with nothing but their cells in these columns."""
    return [{name: cell for name, cell in row.items() if name in columns} for row in rows]


def public_settings(config: RecipeConfig) -> dict[str, Any]:
    """Returns the settings that may be released. Of a path, that is only its last part."""
    allowed = {section: set(keys.split()) for section, keys in _SETTINGS.items()}
    settings = config.model_dump(mode="json", include=allowed)
    for section in settings.values():  # A local model that is asked is named as in transformers//home/me/model.
        if section.get("model"):
            section["model"] = model_name(section["model"])
    map_paths(type(config), settings, lambda _, value: _public_location(value))
    return settings


def non_default_settings(config: RecipeConfig) -> dict[str, object]:
    """Returns the public settings that differ from their defaults, by dotted key, other than the inputs."""
    defaults = public_settings(type(config)())
    return {
        f"{name}.{key}": value
        for name, section in public_settings(config).items()
        for key, value in section.items()
        if value != defaults[name][key] and f"{name}.{key}" not in (*config.PATHS, *_ELSEWHERE_ON_THE_CARD)
    }


def _public_location(value: str) -> str:
    """A public dataset keeps its address. Any other URL could hold a private host or a token."""
    is_private_url = "://" in value and not value.startswith("hf://")
    return Path(urlsplit(value).path).name if is_private_url else public_name(value)

"""What a build tells the page's server. The server reads nothing else of a release or of the settings."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, TypeAdapter

from visual_explica.core.files import read_record, write_if_changed
from visual_explica.core.settings import StudyConfig


class Opening(BaseModel):
    """Says which of the log's questions are open to raters.

    Attributes:
        positions: Where the right answer of each wanted question stands, by the question's id.
        pickers: What each person saw while the release was built, by their address.
        config: The study's settings.
        places: The most people who get a share.
    """

    positions: dict[str, str] = {}
    pickers: dict[str, list[str]] = {}
    config: StudyConfig = StudyConfig()
    places: int = 0

    @classmethod
    def read(cls, path: Path) -> Self:
        """Returns the saved opening. Before the first build, nothing is open."""
        return read_record(path, TypeAdapter(cls), "Build again, which writes it afresh.") if path.exists() else cls()

    def write(self, path: Path) -> None:
        write_if_changed(path, self.model_dump_json().encode())

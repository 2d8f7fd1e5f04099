"""All folder corpora as one collection of pictures, known by content."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from visual_explica.core.cache import Cache
from visual_explica.core.files import sha256
from visual_explica.core.progress import track
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.folders import ListedFile, list_folder
from visual_explica.corpus.licenses import license_objection
from visual_explica.pictures.decoder import MAX_BYTES, UnusableImageError, read_image_file
from visual_explica.pictures.records import Listing, Picture

log = logging.getLogger(__name__)

_MAX_WARNINGS = 10


class Catalog:
    """Every row of every corpus ends up either in `usable` or in `dropped`."""

    def __init__(self, folders: Sequence[Path], config: CorpusConfig, cache: Cache) -> None:
        self.usable: dict[str, Path] = {}
        self.dropped: Counter[Reason] = Counter()
        # Includes pictures dropped for their license, so that a corrected license reaches a picture already picked.
        self.pictures: dict[str, Picture] = {}
        self._warnings = 0
        needs_table = not config.allow_unknown_licenses
        files = [file for folder in folders for file in list_folder(folder, needs_table=needs_table)]
        for file in track(files, "Listing pictures"):
            self._add(file, config, cache)

    def read(self, image_id: str) -> bytes:
        data = read_image_file(self.usable[image_id])
        if sha256(data) != image_id:  # The file changed under a running build.
            raise UnusableImageError(Reason.MISSING_FILE)
        return data

    def listing(self, image_id: str) -> Listing:
        credits = self.pictures[image_id].model_dump(include=set(Listing.__dataclass_fields__))
        return Listing(path=str(self.usable[image_id]), **credits)

    def drop(self, image_id: str, reason: Reason) -> None:
        self._leave_out(str(self.usable.pop(image_id)), reason)

    def _add(self, file: ListedFile, config: CorpusConfig, cache: Cache) -> None:
        try:
            if file.path.stat().st_size > MAX_BYTES:
                self._leave_out(f"{file.place}: {file.path}", Reason.TOO_LARGE)
                return
            image_id = cache.file_sha256(file.path)
        except OSError:
            self._leave_out(f"{file.place}: {file.path}", Reason.MISSING_FILE)
            return
        objection = license_objection(file.license.code, config)
        if image_id in self.usable:
            self.dropped[objection or Reason.DUPLICATE] += 1
            return
        licensed = {"image_id": image_id, "license": file.license.code, "license_url": file.license.url}
        self.pictures[image_id] = Picture.model_validate(licensed | file.credits)
        if objection:
            self.dropped[objection] += 1
        else:
            self.usable[image_id] = file.path

    def _leave_out(self, what: str, reason: Reason) -> None:
        self.dropped[reason] += 1
        self._warnings += 1
        if self._warnings <= _MAX_WARNINGS:
            log.warning("%s is left out (%s).", what, reason)
        elif self._warnings == _MAX_WARNINGS + 1:
            log.warning("More files are left out; `status` counts them.")

"""Content hashes, and writes that happen whole or not at all."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from visual_explica.core.errors import InputError

T = TypeVar("T")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*parts: object) -> str:
    """A hash of JSON values that is the same on every machine."""
    return sha256(json.dumps(parts, sort_keys=True).encode())


def stamp(paths: Iterable[Path]) -> str:
    """Changes when one of the files is touched, comes or goes. None of them is read."""
    marks = []
    for path in paths:
        with suppress(FileNotFoundError):
            marks.append((str(path), (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return digest(marks)


def write_atomically(path: Path, data: bytes | str, mode: int = 0o666) -> None:
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data.encode() if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"Cannot write it ({error.strerror})", str(path)) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def shown(path: Path) -> str:
    """Relative to the current folder, if it lies below it."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def write_if_changed(path: Path, data: bytes) -> None:
    if not path.exists() or path.read_bytes() != data:
        write_atomically(path, data)


def read_record(path: Path, kind: TypeAdapter[T], fix: str) -> T:
    """A JSON file that we wrote. `fix` says what to do if it is damaged."""
    try:
        return kind.validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(f"{path} is damaged. {fix}") from None


def is_hidden(path: PurePath) -> bool:
    """Of a path relative to the folder of interest. macOS puts a hidden `._` file beside each that it copies."""
    return any(part.startswith(".") or part in ("__MACOSX", "__pycache__") for part in path.parts)


def visible_files(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("*") if not is_hidden(path.relative_to(folder)) and path.is_file())

"""Reads and edits `visual-explica.toml`, keeping the user's comments."""

import difflib
import os
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import tomlkit
from pydantic import ValidationError
from tomlkit.exceptions import TOMLKitError

from visual_explica.core.errors import InputError
from visual_explica.core.files import write_atomically
from visual_explica.core.license_ids import require_hub_license
from visual_explica.core.settings import RecipeConfig, split_source

Changes = Mapping[str, object]
"""New values by dotted key. None returns a setting to its default."""


C = TypeVar("C", bound=RecipeConfig)
T = TypeVar("T")

_RECIPE = "recipe"


def read_recipe(path: Path) -> str | None:
    name = parse_settings(path, tomllib.loads).get(_RECIPE) if path.is_file() else None
    return None if name is None else str(name)


def parse_assignments(kind: type[RecipeConfig], assignments: Iterable[str]) -> dict[str, object]:
    """Reads `KEY=VALUE` options. A value is TOML if it can be, and plain text otherwise."""
    changes: dict[str, object] = {}
    defaults = _defaults(kind)
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set {assignment}: write it as KEY=VALUE, such as generation.enabled=false.")
        if key not in defaults:
            raise InputError(f"--set {assignment}: {_unknown(kind, key)}")
        try:
            value = tomlkit.value(text).unwrap()
        except TOMLKitError:
            value = text
        if value == "" and not isinstance(defaults[key], str):
            value = None
        changes[key] = [value] if isinstance(defaults[key], tuple) and isinstance(value, str) else value
    return changes


def check_changes(kind: type[RecipeConfig], values: Mapping[str, object]) -> dict[str, object]:
    """Returns settings that were given in Python, as the file would hold them. A path becomes text."""
    changes: dict[str, object] = {}
    defaults = _defaults(kind)
    for key, value in values.items():
        if key not in defaults:
            raise InputError(f"settings: {_unknown(kind, str(key))}")
        plain = _plain(value)
        changes[key] = [plain] if isinstance(defaults[key], tuple) and isinstance(plain, str) else plain
    return changes


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    # A number or a truth value that comes out of a DataFrame is NumPy's, which TOML cannot hold.
    return value.item() if isinstance(value, np.generic) else value


def read_config(kind: type[C], path: Path | None, changes: Changes) -> C:
    """The file's settings, or the defaults, under `changes`, with every path made absolute."""
    settings = parse_settings(path, tomllib.loads) if path else {}
    settings.pop(_RECIPE, None)
    if path:
        _validate(kind, settings, str(path))
    changes = _with_outdated_unset(kind, settings, changes)
    names = _servers_names(kind, settings, changes)
    if path:
        map_paths(kind, settings, partial(_absolute, kind, path.parent, names))
    _apply(settings, _nested(kind, changes, partial(_absolute, kind, Path.cwd(), names)))
    # Only a new value is refused, so that a workspace with terms of its own still opens.
    if changes.get("release.license"):
        require_hub_license(str(changes["release.license"]))
    return _validate(kind, settings, "The options given")


def write_config(kind: type[RecipeConfig], path: Path, changes: Changes) -> None:
    """Saves `changes`, whose paths are relative to the current folder. A new file lists every setting."""
    read_config(kind, path if path.exists() else None, changes)
    saved = parse_settings(path, tomllib.loads) if path.exists() else {}
    changes = _with_outdated_unset(kind, saved, changes)
    names = _servers_names(kind, saved, changes)

    def portable(key: str, value: str) -> str:
        return value if key in names else _portable(_absolute(kind, Path.cwd(), names, key, value), path.parent)

    nested = _nested(kind, changes, portable)
    document = parse_settings(path, tomlkit.parse) if path.exists() else tomlkit.parse(_new_file(kind))
    document = _with_lines_for(document, nested)
    _apply(document, nested)
    write_atomically(path, tomlkit.dumps(document))


def parse_settings(path: Path, parser: Callable[[str], T]) -> T:
    """tomlkit keeps comments for writing, and tomllib is far faster."""
    try:
        return parser(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not valid UTF-8. Save it as that.") from error
    except (TOMLKitError, tomllib.TOMLDecodeError) as error:
        raise InputError(f'{path} is not valid TOML: {error}. Text needs quotes, as in "Our lab".') from error


def _with_outdated_unset(kind: type[RecipeConfig], saved: Mapping[str, Any], changes: Changes) -> Changes:
    return {**dict.fromkeys(kind.outdated_by(changes, saved)), **changes}


def _validate(kind: type[C], settings: Mapping[str, object], origin: str) -> C:
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"])
        wrong = f"{key} cannot be {first['input']!r}. {first['msg']}."
        raise InputError(f"{origin}: {_unknown(kind, key) if first['type'] == 'extra_forbidden' else wrong}") from None


def _defaults(kind: type[RecipeConfig]) -> dict[str, object]:
    return {f"{name}.{key}": value for name, section in kind() for key, value in section}


def _unknown(kind: type[RecipeConfig], key: str) -> str:
    close = difflib.get_close_matches(key, _defaults(kind), n=1)
    return f"there is no setting {key}." + (f" Did you mean {close[0]}?" if close else "")


def _new_file(kind: type[RecipeConfig]) -> str:
    """Returns the text of a file with every default. Its keys are dotted, so that any may stand anywhere."""
    defaults = _defaults(kind)
    descriptions = {
        f"{name}.{key}": field.description
        for name, section in kind()
        for key, field in type(section).model_fields.items()
    }

    def entry(key: str) -> str:
        default = defaults[key]
        line = f"{key} =" if default is None else _assignment(key, default)
        is_stated = default is not None and key in (*kind.COMMON, *kind.PINNED)
        return f"# {descriptions[key]}\n{line if is_stated else f'# {line}'}"

    pinned = [key for key in defaults if key in kind.PINNED and key not in kind.COMMON]
    others = [key for key in defaults if key not in (*kind.COMMON, *kind.PINNED)]
    blocks = ["# Settings of a visual-explica build. Relative paths are relative to this file."]
    if kind.NAME:
        blocks.append(_assignment(_RECIPE, kind.NAME))
    blocks += ["### What most builds need", *map(entry, kind.COMMON)]
    blocks += ["### What stored results depend on. A change has some of them made again.", *map(entry, pinned)]
    blocks += ["### Everything else, at its default. To change one, remove the # before its name.", *map(entry, others)]
    return "\n\n".join(blocks) + "\n"


def _assignment(key: str, value: object) -> str:
    return f"{key} = {tomlkit.item(value).as_string()}"


def _with_lines_for(
    document: tomlkit.TOMLDocument, changes: Mapping[str, Mapping[str, object]]
) -> tomlkit.TOMLDocument:
    """Gives each new setting the line on which it is commented out. A file with [sections] needs none."""
    text = tomlkit.dumps(document)
    if re.search(r"^\s*\[\w+\]", text, re.MULTILINE):
        return document
    for name, section in changes.items():
        for key, value in section.items():
            if value is None or key in document.get(name, {}):
                continue
            line = _assignment(f"{name}.{key}", value)
            commented = re.search(rf"^# {name}\.{key} =.*$", text, re.MULTILINE)
            text = text[: commented.start()] + line + text[commented.end() :] if commented else f"{text}\n{line}\n"
    return tomlkit.parse(text)


def _apply(settings: dict[str, Any], changes: Mapping[str, Mapping[str, object]]) -> None:
    for name, section in changes.items():
        for key, value in section.items():
            if value is not None:
                settings.setdefault(name, {})[key] = value
            elif key in settings.get(name, {}):
                del settings[name][key]


def _nested(
    kind: type[RecipeConfig], changes: Changes, convert: Callable[[str, str], str]
) -> dict[str, dict[str, object]]:
    nested: dict[str, dict[str, object]] = {}
    for dotted, value in changes.items():
        name, key = dotted.split(".")
        nested.setdefault(name, {})[key] = value
    map_paths(kind, nested, convert)
    return nested


def map_paths(kind: type[RecipeConfig], settings: dict[str, Any], convert: Callable[[str, str], str]) -> None:
    """Converts each path among the settings in place. `convert` gets its dotted key and its value."""
    for dotted in (*kind.PATHS, *kind.NAMES_OR_PATHS):
        name, key = dotted.split(".")
        match settings.get(name, {}).get(key):
            case str(value) if value:
                settings[name][key] = convert(dotted, value)
            case list(values):
                settings[name][key] = [_after_prefix(str(value), partial(convert, dotted)) for value in values]


def _after_prefix(value: str, convert: Callable[[str], str]) -> str:
    """Converts a corpus's location, and keeps the prefix of a source such as captions:TABLE."""
    prefix, location = split_source(value)
    if not prefix:
        return convert(value)
    return f"{prefix}:{convert(location) if location else ''}"


def _servers_names(kind: type[RecipeConfig], settings: dict[str, Any], changes: Changes) -> Collection[str]:
    changed = deepcopy(settings)
    _apply(changed, _nested(kind, changes, lambda _, value: value))
    return kind.servers_names(changed)


def _absolute(kind: type[RecipeConfig], base: Path, names: Collection[str], key: str, value: str) -> str:
    """Returns a path from `base`. An address stays as it is, and so does a setting among `names`."""
    if "://" in value or key in names:
        return value
    path = base / Path(value).expanduser()
    return os.path.normpath(path) if key in kind.PATHS or path.exists() else value


def _portable(value: str, workspace: Path) -> str:
    """A path inside the workspace moves with it; one outside stays where it is."""
    return Path(value).relative_to(workspace).as_posix() if Path(value).is_relative_to(workspace) else value

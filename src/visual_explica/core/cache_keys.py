"""The one way to make the key under which a result is cached."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from visual_explica.core.files import digest


@dataclass(frozen=True)
class Key:
    """A hash of everything that a result depends on. `Computation.key` and `permanent_key` make one."""

    digest: str


class Computation:
    """A kind of result that is cached, and what all results of that kind depend on.

    Every setting in `settings` is part of the key, unless `ignoring` names it. A setting that is added later, or
    that nobody thought of, therefore costs a recomputation and never gives a stale result.

    Args:
        name: Tells this kind of result from the others.
        version: Raise it whenever the code gives other results than before.
        settings: A whole section of the settings, or all of them. None says that no setting has any effect.
        ignoring: The settings, or whole sections, that have no effect. Nested ones are dotted: "corpus.paths".
        model: Identifies the model or the data behind the results, in any values that JSON can hold.
    """

    def __init__(
        self,
        name: str,
        *,
        version: int,
        settings: BaseModel | None,
        ignoring: Collection[str] = (),
        model: object = None,
    ) -> None:
        values = {} if settings is None else settings.model_dump(mode="json")
        for ignored in ignoring:
            _remove(values, ignored)
        self._digest = digest(name, version, values, model)

    def key(self, *inputs: object) -> Key:
        """Returns the key of the result for these inputs, which are values that JSON can hold."""
        return Key(digest(self._digest, inputs))


def permanent_key(*parts: object) -> Key:
    """Returns the key of something that cannot be computed again, such as a paid reply.

    The parts are a stored format. If they change, what earlier versions stored is no longer found.
    """
    return Key(digest(parts))


def _remove(values: dict[str, Any], dotted_name: str) -> None:
    """Raises `KeyError` if there is no such setting, so that a misspelt or renamed one is noticed."""
    *sections, name = dotted_name.split(".")
    for section in sections:
        values = values[section]
    del values[name]

"""The pictures that the user has given up on. A build waits for any other picture that is out of reach."""

from collections.abc import Iterable

from pydantic import TypeAdapter

from visual_explica.workspace.store import Store

_YES = TypeAdapter(bool)


class GivenUpPictures:
    """The set of given-up image ids. In a run that is `giving_up`, every image id counts as one of them."""

    def __init__(self, store: Store, *, giving_up: bool = False) -> None:
        self._table = store.table("given_up", _YES)
        self._giving_up = giving_up
        self._ids = set(self._table.all())

    def __contains__(self, image_id: object) -> bool:
        return self._giving_up or image_id in self._ids

    def record(self, out_of_reach: Iterable[str]) -> None:
        """Adds these image ids if this run is giving up, and does nothing otherwise."""
        if self._giving_up:
            self._ids.update(out_of_reach)
            self._table.put_many(dict.fromkeys(sorted(self._ids), True))

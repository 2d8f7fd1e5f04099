"""The short names under which models appear in the report. The stored runs keep their full names."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import TypeAdapter

from visual_explica.core.errors import InputError
from visual_explica.core.files import read_record, write_atomically
from visual_explica.evaluation.people import PEOPLE
from visual_explica.evaluation.results.baselines import MEANINGS
from visual_explica.evaluation.results.folder import Results, ScoredRun

_FILE = "short-names.json"
_NAMES = TypeAdapter(dict[str, str])


class ShortNames:
    """Holds each short name by the full name of a run, or of a model with any settings."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._path = results.folder / _FILE
        self._names = read_record(self._path, _NAMES, "Delete it.") if self._path.exists() else {}

    def change(self, names: Mapping[str, str], *, new_model: str | None = None) -> None:
        """Saves further short names. An empty one is removed. `new_model` is one that is about to be run."""
        runs = self._results.runs()
        models = {run.model: run.base_model for run in runs} | ({new_model: new_model} if new_model else {})
        known = {*models, *filter(None, models.values())}
        unknown = [name for name in names if name not in known]
        if unknown:
            raise InputError(
                f"The results have no model {unknown[0]}. They have: {', '.join(sorted(known)) or 'none'}."
            )
        changed = {**self._names, **{name: short.strip() for name, short in names.items()}}
        self._names = {name: short for name, short in changed.items() if short}

        owners = {name: name for name in (PEOPLE, *MEANINGS)}
        for model, base_model in models.items():
            short = self._shortened(model, base_model)
            owner = owners.setdefault(short, model)
            if owner != model:
                raise InputError(f"{owner} and {model} would both be called {short}. Choose another name.")
        write_atomically(self._path, _NAMES.dump_json(self._names, indent=2))

    def rename(self, scored: ScoredRun) -> ScoredRun:
        short = self._shortened(scored.scores.model, scored.run.base_model if scored.run else None)
        short = scored.run.marked(short) if scored.run else short
        return replace(scored, scores=scored.scores.model_copy(update={"model": short}))

    def _shortened(self, model: str, base_model: str | None) -> str:
        if model in self._names:
            return self._names[model]
        if base_model and base_model in self._names:
            return self._names[base_model] + model.removeprefix(base_model)
        return model

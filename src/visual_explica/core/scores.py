"""How a model did on one task."""

from pydantic import BaseModel


class Figure(BaseModel):
    """None where it is not defined, as for a connective that no item has."""

    value: float | None
    low: float | None
    high: float | None


class Scores(BaseModel):
    """`answered` replies are scored, those `out_of_format` as wrong. `failed` requests are not.

    `confusion` counts answers by right answer. `ratings` has people's and the model's by connective, scaled to 0-1.
    """

    task: str
    model: str
    answered: int
    out_of_format: int
    failed: int
    missing_ids: list[str]
    unknown_ids: list[str]
    accuracy: float | None = None
    figures: dict[str, Figure] = {}
    baselines: dict[str, float] = {}
    counts: dict[str, int] = {}
    confusion: dict[str, dict[str, int]] = {}
    ratings: dict[str, dict[str, list[float]]] = {}

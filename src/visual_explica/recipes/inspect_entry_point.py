"""Inspect AI imports this module to find every recipe's tasks."""

from visual_explica.evaluation.inspect_tasks import register
from visual_explica.recipes.registry import ALL_TASKS

for _task in ALL_TASKS.values():
    register(_task)

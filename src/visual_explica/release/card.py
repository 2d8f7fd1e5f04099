"""The dataset card and the credits, written from the data."""

from collections import Counter
from collections.abc import Sequence

import yaml

from visual_explica.core.pairs import Connective
from visual_explica.core.templates import templates
from visual_explica.release.audit import MIN_PAIRS, Finding
from visual_explica.release.content import Content
from visual_explica.release.layout import CONFIGS, Row

_TEMPLATES = templates("visual_explica.release")


def write_card(
    content: Content, items: Sequence[Row], images: Sequence[Row], version: str, findings: Sequence[Finding]
) -> str:
    front_matter = {
        "pretty_name": content.config.release.name,
        "license": content.license or "unknown",
        "language": ["en"],
        "task_categories": ["visual-question-answering"],
        "tags": ["causal-reasoning", "temporal-reasoning", "benchmark"],
        # The first config picks the loader for all, so the tar shards stay out of this list.
        "configs": [
            {"config_name": name, "data_files": [{"split": "test", "path": f"data/{name}/test-*.parquet"}]}
            for name in CONFIGS
        ],
    }
    per_connective = Counter(item["connective"] for item in items)
    return _TEMPLATES.get_template("README.md").render(
        front_matter=yaml.safe_dump(front_matter, sort_keys=False, allow_unicode=True),
        content=content,
        status=content.status,
        version=version,
        items=items,
        images=images,
        connectives={connective: per_connective[connective] for connective in Connective},
        origins=Counter(image["origin"] for image in images),
        selected_by=Counter(image["selected_by"] for image in images),
        licenses=sorted(Counter(image["license"] for image in images).items()),
        findings=findings,
        audit_min_pairs=MIN_PAIRS,
    )


def write_attribution(images: Sequence[Row]) -> str:
    return _TEMPLATES.get_template("ATTRIBUTION.md").render(images=images)

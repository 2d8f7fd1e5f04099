"""Croissant metadata, with the responsible-AI fields."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from visual_explica.release.content import Content
from visual_explica.release.layout import CONFIGS, Row, items_schema

_CROISSANT_TERMS = (
    "arrayShape", "citeAs", "column", "containedIn", "equivalentProperty", "extract", "field", "fileObject",
    "fileProperty", "fileSet", "format", "includes", "isArray", "isLiveDataset", "jsonPath", "key", "md5",
    "parentField", "path", "recordSet", "references", "regex", "repeated", "replace", "samplingRate", "separator",
    "source", "subField", "transform",
)  # fmt: skip
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "prov": "http://www.w3.org/ns/prov#",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: f"cr:{term}" for term in _CROISSANT_TERMS},
}
_DATA_TYPES = {pa.string(): "sc:Text", pa.int64(): "sc:Integer", pa.float64(): "sc:Float", pa.bool_(): "sc:Boolean"}
_FORMATS = {"parquet": "application/x-parquet", "tar": "application/x-tar"}


def write_croissant(
    content: Content, images: Sequence[Row], version: str, hashes: Mapping[str, str], pair_id_type: pa.DataType
) -> str:
    """`hashes` has the data files, by their paths in the release."""
    release = content.config.release
    by_model = sum(image["selected_by"] == "model" for image in images)
    sources = [{"@id": "https://github.com/martinadh/ExpliCa"}] if content.is_explica else []
    metadata = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.1",
        "name": release.name,
        "version": version,
        "description": "Pairs of pictures and sentences, with the causal or temporal connective that joins them.",
        "license": "https://creativecommons.org/licenses/by-nc-sa/4.0/"
        if content.is_explica
        else content.license or "unknown",
        "url": release.url or "README.md",
        "creator": {"@type": "sc:Organization", "name": release.creator or "Not stated"},
        "datePublished": datetime.now(UTC).date().isoformat(),
        "citeAs": f"{release.name}, version {version}",
        "rai:dataUseCases": "Evaluating causal and temporal reasoning in vision-language models. Not for training.",
        "rai:dataLimitations": (
            "The labels belong to the sentences, and a picture only stands for its sentence. Screening is automatic. "
            f"A model, not a person, picked {by_model} of the {len(images)} pictures."
        ),
        "rai:dataBiases": "The sentences are English. The pictures reflect the corpora and the encoder.",
        "rai:personalSensitiveInformation": (
            "Pictures may show real people, who have nothing to do with the sentences. "
            "Items marked socially_challenging touch on subjects such as sex, crime or religion."
        ),
        "rai:dataSocialImpact": "It exposes shallow reasoning. Out of context, an item may misrepresent a person.",
        "rai:hasSyntheticData": any(image["origin"] == "generated" for image in images),
        "prov:wasDerivedFrom": [*sources, {"@type": "prov:Entity", "name": "The pictures credited in ATTRIBUTION.md"}],
        "prov:wasGeneratedBy": {"@type": "prov:Activity", "name": "A visual-explica build, as manifest.json describes"},
        "distribution": [*(_file(path, sha256) for path, sha256 in hashes.items()), *map(_file_set, CONFIGS)],
        "recordSet": [_record_set(config, items_schema(config, pair_id_type)) for config in CONFIGS],
    }
    return json.dumps(metadata, indent=2, ensure_ascii=False) + "\n"


def _file(path: str, sha256: str) -> dict[str, Any]:
    described = {"contentUrl": path, "encodingFormat": _FORMATS[path.rpartition(".")[2]], "sha256": sha256}
    return {"@type": "cr:FileObject", "@id": path, "name": path, **described}


def _file_set(config: str) -> dict[str, Any]:
    described = {"encodingFormat": _FORMATS["parquet"], "includes": f"data/{config}/test-*.parquet"}
    return {"@type": "cr:FileSet", "@id": f"{config}-files", "name": f"{config}-files", **described}


def _record_set(config: str, schema: pa.Schema) -> dict[str, Any]:
    fields = []
    for column in schema:
        is_image = column.type not in _DATA_TYPES
        source = {"fileSet": {"@id": f"{config}-files"}, "extract": {"column": column.name}}
        fields.append(
            {
                "@type": "cr:Field",
                "@id": f"{config}/{column.name}",
                "name": column.name,
                "dataType": "sc:ImageObject" if is_image else _DATA_TYPES[column.type],
                "source": source | ({"transform": {"jsonPath": "bytes"}} if is_image else {}),
            }
        )
    return {"@type": "cr:RecordSet", "@id": config, "name": config, "key": {"@id": f"{config}/key"}, "field": fields}

"""Croissant metadata, with the responsible-AI fields."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from visual_explica.release.content import Content
from visual_explica.release.files import table_schema
from visual_explica.release.licensing import promises_too_much
from visual_explica.release.tables import Table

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


def write_croissant(content: Content, version: str, hashes: Mapping[str, str], id_type: pa.DataType) -> str:
    """`hashes` has the data files, by their paths in the release."""
    release, about, tables = content.config, content.description, content.tables
    has_mixed_licenses = promises_too_much(content.license, content.images)
    pictures = {"@type": "prov:Entity", "name": "The pictures credited in ATTRIBUTION.md"}
    metadata = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.1",
        "name": release.name,
        "version": version,
        "description": about.summary,
        "license": "ATTRIBUTION.md" if has_mixed_licenses else about.license,
        "url": release.url or "README.md",
        "creator": {"@type": "sc:Organization", "name": release.creator or "Not stated"},
        "datePublished": datetime.now(UTC).date().isoformat(),
        "citeAs": f"{release.name}, version {version}",
        "rai:dataUseCases": about.uses,
        "rai:dataLimitations": about.limitations,
        "rai:dataBiases": about.biases,
        "rai:personalSensitiveInformation": about.sensitive_information,
        "rai:dataSocialImpact": about.social_impact,
        "rai:hasSyntheticData": any(image["origin"] == "generated" for image in content.images),
        "prov:wasDerivedFrom": [*({"@id": source} for source in about.sources), pictures],
        "prov:wasGeneratedBy": {"@type": "prov:Activity", "name": "A visual-explica build, as manifest.json describes"},
        "distribution": [*(_file(*each) for each in hashes.items()), *(_file_set(table) for table in tables)],
        "recordSet": [_record_set(table.label, table_schema(table, id_type)) for table in tables],
    }
    return json.dumps(metadata, indent=2, ensure_ascii=False) + "\n"


def _file(path: str, sha256: str) -> dict[str, Any]:
    described = {"contentUrl": path, "encodingFormat": _FORMATS[path.rpartition(".")[2]], "sha256": sha256}
    return {"@type": "cr:FileObject", "@id": path, "name": path, **described}


def _file_set(table: Table) -> dict[str, Any]:
    described = {"encodingFormat": _FORMATS["parquet"], "includes": f"{table.prefix}*.parquet"}
    return {"@type": "cr:FileSet", "@id": f"{table.label}-files", "name": f"{table.label}-files", **described}


def _record_set(table: str, schema: pa.Schema) -> dict[str, Any]:
    fields = []
    for column in schema:
        is_list = pa.types.is_list(column.type)
        kind = column.type.value_type if is_list else column.type
        is_image = kind not in _DATA_TYPES
        source = {"fileSet": {"@id": f"{table}-files"}, "extract": {"column": column.name}}
        fields.append(
            {
                "@type": "cr:Field",
                "@id": f"{table}/{column.name}",
                "name": column.name,
                "dataType": "sc:ImageObject" if is_image else _DATA_TYPES[kind],
                # mlcroissant reads a list of pictures only by the older word.
                **({"isArray": True, "arrayShape": "-1", "repeated": True} if is_list else {}),
                "source": source | ({"transform": {"jsonPath": "bytes"}} if is_image else {}),
            }
        )
    return {"@type": "cr:RecordSet", "@id": table, "name": table, "key": {"@id": f"{table}/key"}, "field": fields}

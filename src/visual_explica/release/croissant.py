"""Croissant metadata, with the responsible-AI fields."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatch
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow as pa

from visual_explica.core.templates import web_link
from visual_explica.release.content import Content
from visual_explica.release.files import read_manifest, require_whole, table_schema
from visual_explica.release.licensing import promises_too_much
from visual_explica.release.tables import Table

CROISSANT = "croissant.json"

_HUB_DATASET = re.compile(r"(?:hf://|https?://(?:huggingface|hf)\.co/)datasets/([\w.-]+/[\w.-]+)(?:[/@].*)?")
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
    content: Content, version: str, hashes: Mapping[str, str], id_type: pa.DataType, canary: str
) -> str:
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
        "usageInfo": canary,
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
        **_data(tables, hashes, id_type),
    }
    folder = web_folder(release.url, version)
    return located_at(_as_text(metadata), folder) if folder else _as_text(metadata)


def with_other_data(croissant: str, tables: Sequence[Table], hashes: Mapping[str, str]) -> str:
    """Returns the same metadata for other tables and files, which lie beside it."""
    return _as_text(json.loads(croissant) | _data(tables, hashes, pa.string()))


def web_folder(url: str | None, version: str) -> str | None:
    """Returns the web address of a version's files, once `publish` has put them at `url`. None if it has none."""
    hub = _HUB_DATASET.fullmatch(url or "")
    if hub:
        return f"https://huggingface.co/datasets/{hub[1]}/resolve/v{version}"
    address = (web_link(url) or "").rstrip("/")
    if not address:
        return None
    return address if address.endswith(f"/{version}") else f"{address}/{version}"


def located_at(croissant: str, folder: str) -> str:
    """Returns metadata that loads with no file beside it, because it has each file's web address in `folder`.

    mlcroissant finds a set of files only on disk or in an archive. So each record set reads one file, and a table
    of several files becomes several record sets, as in shortcut-1 and shortcut-2.
    """
    metadata = json.loads(croissant)
    files = [entry for entry in metadata["distribution"] if entry["@type"] == "cr:FileObject"]
    patterns = {entry["@id"]: entry["includes"] for entry in metadata["distribution"] if "includes" in entry}
    record_sets = []
    for record_set in metadata["recordSet"]:
        file_set = record_set["field"][0]["source"].get("fileSet")
        if file_set is None:
            record_sets.append(record_set)
            continue
        paths = [file["@id"] for file in files if fnmatch(file["@id"], patterns[file_set["@id"]])]
        for number, path in enumerate(paths, 1):
            name = record_set["@id"] if len(paths) == 1 else f"{record_set['@id']}-{number}"
            record_sets.append(_reading_one_file(record_set, name, path))
    distribution = [file | {"contentUrl": f"{folder}/{quote(file['@id'])}"} for file in files]
    documents = {}
    for key, name in (("url", "README.md"), ("license", "ATTRIBUTION.md")):
        if metadata[key].rpartition("/")[2] == name:
            documents[key] = f"{folder}/{name}"
    return _as_text(metadata | documents | {"distribution": distribution, "recordSet": record_sets})


def _reading_one_file(record_set: Mapping[str, Any], name: str, path: str) -> dict[str, Any]:
    fields = []
    for field in record_set["field"]:
        source = {key: value for key, value in field["source"].items() if key != "fileSet"}
        fields.append(field | {"@id": f"{name}/{field['name']}", "source": {"fileObject": {"@id": path}, **source}})
    key = record_set["key"]["@id"].rpartition("/")[2]
    return {**record_set, "@id": name, "name": name, "key": {"@id": f"{name}/{key}"}, "field": fields}


def _as_text(metadata: Mapping[str, Any]) -> str:
    return json.dumps(metadata, indent=2, ensure_ascii=False) + "\n"


def _data(tables: Sequence[Table], hashes: Mapping[str, str], id_type: pa.DataType) -> dict[str, Any]:
    return {
        "distribution": [*(_file(*each) for each in hashes.items()), *(_file_set(table) for table in tables)],
        "recordSet": [_record_set(table.label, table_schema(table, id_type)) for table in tables],
    }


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
    key = "key" if "key" in schema.names else "item_id"
    return {"@type": "cr:RecordSet", "@id": table, "name": table, "key": {"@id": f"{table}/{key}"}, "field": fields}


def read_sources(release: Path) -> list[str]:
    """Returns the addresses of the datasets that a release was derived from."""
    require_whole(release / CROISSANT, read_manifest(release).files.get(CROISSANT))
    sources = json.loads((release / CROISSANT).read_bytes())["prov:wasDerivedFrom"]
    return [source["@id"] for source in sources if "@id" in source]

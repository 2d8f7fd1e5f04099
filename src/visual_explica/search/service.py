"""Searches through a running `clip-retrieval back`."""

from typing import Any

import httpx

from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.progress import track
from visual_explica.pictures.records import Vectors

_TIMEOUT_SECONDS = 120


def search_service(address: str, index: str | None, queries: Vectors, k: int) -> list[list[dict[str, Any]]]:
    """Each query's hits, as `similarity` and whichever columns the service returns."""
    base = address.rstrip("/").removesuffix("/knn-service")
    try:
        with httpx.Client(base_url=base, timeout=_TIMEOUT_SECONDS) as http:
            names = http.get("/indices-list").raise_for_status().json()
            if index is not None and index not in names:
                raise InputError(f"The search service has no index {index!r}. It has: {', '.join(names)}.")
            # Its filters and its bias toward "aesthetic" pictures would shorten and shift the list.
            request = {"modality": "image", "indice_name": index or names[0], "num_images": k, "num_result_ids": k}
            request |= {
                "deduplicate": False,
                "use_safety_model": False,
                "use_violence_detector": False,
                "aesthetic_score": "",
            }
            return [
                http.post("/knn-service", json=request | {"embedding_input": query.tolist()}).raise_for_status().json()
                for query in track(queries, "Asking the search service")
            ]
    except (httpx.HTTPError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise ServiceError(
            f"The search service at {base} failed: {cause}. Is it running, with this encoder?"
        ) from error

"""Fetches a table of pairs from the web once, and checks that it is the one expected."""

from pathlib import Path
from urllib.parse import urlsplit

import httpx

from visual_explica.core.environment import user_cache
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.files import digest, sha256, write_atomically


def fetch_table(url: str, expected_sha256: str | None) -> Path:
    if not expected_sha256:
        raise InputError("pairs.file is a URL, so set pairs.sha256 to the file's SHA-256. Or give a local file.")
    path = user_cache() / "tables" / f"{digest(expected_sha256.lower())}{Path(urlsplit(url).path).suffix}"
    if not path.exists():
        try:
            data = httpx.get(url, follow_redirects=True, timeout=60).raise_for_status().content
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = str(error).partition("\n")[0]
            raise ServiceError(
                f"Could not fetch {url}: {cause}. Try again, or give a copy with --pairs FILE."
            ) from error
        if sha256(data) != expected_sha256.lower():
            raise InputError(f"{url} has the SHA-256 {sha256(data)}, and pairs.sha256 expects {expected_sha256}.")
        write_atomically(path, data)
    return path

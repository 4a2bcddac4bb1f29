"""HTTP downloads with mirror fallback, checksum verification, backoff and Range resume."""

import hashlib
from collections.abc import Callable, Sequence
from http import HTTPStatus
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import HTTPError

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.hashing import compute_file_checksum

_MAX_TRANSFERS = 3
_TIMEOUT_SECONDS = 30
_BLOCK_BYTES = 2**18


class RateLimitError(GalaxyError):
    """A host still answers HTTP 429 after the last retry."""


def has_checksum(path: Path, checksums: Sequence[str]) -> bool:
    """Return whether `path` matches any of `checksums`, or True if there are none."""
    algorithms = {checksum.partition(":")[0] for checksum in checksums}
    actual_checksums = {f"{algorithm}:{compute_file_checksum(path, algorithm)}" for algorithm in algorithms}
    return not checksums or not actual_checksums.isdisjoint(checksums)


def create_session() -> requests.Session:
    """Create a session that retries after 0, 4, 8, 16, 32 and 60 s, or after Retry-After (at most 60 s)."""
    retry = Retry(
        total=6,
        connect=2,
        read=2,
        other=0,
        backoff_factor=2,
        backoff_max=60,
        status_forcelist=(429, 500, 502, 503, 504),
        retry_after_max=60,
        raise_on_status=False,
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def download_file(
    session: requests.Session,
    urls: list[str],
    target: Path,
    checksums: Sequence[str],
    on_progress: Callable[[int], object],
    accept_unknown_checksum: bool = False,
) -> None:
    """Create `target` once it is complete and matches `checksums`. A partial file is kept for the next run.

    With `accept_unknown_checksum`, a file that arrived in one uninterrupted transfer need not match.
    `on_progress` is called with the size of each block that is written.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    errors: dict[str, GalaxyError] = {}
    for url in urls:
        # Mirrors may hold different versions, so each URL has its own partial file.
        partial_path = target.with_name(f".{target.name}.{hashlib.sha256(url.encode()).hexdigest()[:8]}.partial")
        try:
            _download_url(session, url, partial_path, checksums, on_progress, accept_unknown_checksum)
        except GalaxyError as error:
            errors[url] = error
        else:
            partial_path.replace(target)
            for stale_path in target.parent.glob(f".{target.name}.*.partial"):
                stale_path.unlink()
            return
    is_rate_limited = any(isinstance(error, RateLimitError) for error in errors.values())
    message = "; ".join(f"{url}: {error}" for url, error in errors.items())
    raise RateLimitError(message) if is_rate_limited else GalaxyError(message)


def _download_url(
    session: requests.Session,
    url: str,
    partial_path: Path,
    checksums: Sequence[str],
    on_progress: Callable[[int], object],
    accept_unknown_checksum: bool,
) -> None:
    for _ in range(_MAX_TRANSFERS):
        # Only a checksum detects that the file changed between two ranges.
        offset = partial_path.stat().st_size if checksums and partial_path.exists() else 0
        try:
            _transfer_range(session, url, partial_path, offset, on_progress)
        except HTTPError:  # The session itself retries failures that precede the response body.
            failure_reason = "the connection was cut"
            continue
        except requests.RequestException as error:
            raise GalaxyError(type(error).__name__) from None
        if (accept_unknown_checksum and not offset) or has_checksum(partial_path, checksums):
            return
        partial_path.unlink()
        failure_reason = "its checksum is wrong"
        if not offset:
            break
    raise GalaxyError(failure_reason)


def _transfer_range(
    session: requests.Session, url: str, path: Path, offset: int, on_progress: Callable[[int], object]
) -> None:
    # Some servers declare a .gz file's compression as Content-Encoding, so the body is never decoded.
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={offset}-"} if offset else {})
    with session.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        status = response.status_code
        if offset and status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # No bytes follow `offset`; the caller verifies the checksum.
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            raise RateLimitError("rate-limited; run again later")
        is_resumed = offset and status == HTTPStatus.PARTIAL_CONTENT
        if status != HTTPStatus.OK and not is_resumed:
            raise GalaxyError(f"HTTP {status}")
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise GalaxyError("the response is a web page")
        with path.open("ab" if is_resumed else "wb") as file:
            for block in response.raw.stream(_BLOCK_BYTES, decode_content=False):
                on_progress(file.write(block))

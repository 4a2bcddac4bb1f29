"""Cache keys, which cover both the arguments and the code that computed a result."""

import hashlib
from functools import cache

from galaxy_data.common.paths import CORPORA_DIRECTORY, PACKAGE_DIRECTORY, SCHEMAS_DIRECTORY


@cache
def compute_code_digest() -> str:
    """Hash the package's code and data files, so that an upgrade invalidates every cache entry."""
    digest = hashlib.sha256()
    patterns = [
        (PACKAGE_DIRECTORY, "*.py"),
        (PACKAGE_DIRECTORY / "cleaning", "*.txt"),
        (CORPORA_DIRECTORY, "source.toml"),
        (SCHEMAS_DIRECTORY, "*.toml"),
    ]
    for path in sorted(path for directory, pattern in patterns for path in directory.rglob(pattern)):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def compute_cache_key(arguments: object) -> str:
    """Hash the code digest and the `repr` of `arguments`, which must be the same in every process."""
    return hashlib.sha256(ascii((compute_code_digest(), arguments)).encode()).hexdigest()[:24]

"""JSON records that are stored with a format version: corpus manifests and run configurations."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from galaxy_data.common.errors import GalaxyError, format_validation_error


class StoredRecord(BaseModel):
    """Base class of stored records. A field whose stored key differs from its name declares an alias."""

    model_config = ConfigDict(defer_build=True, serialize_by_alias=True)


class _VersionHeader(StoredRecord):
    format_version: int


def parse_stored_record[T: BaseModel](record_type: type[T], data: bytes, path: Path, max_format_version: int) -> T:
    """Validate the JSON `data`, which was read from `path`, as a `record_type`.

    Raise GalaxyError if it is invalid or its `format_version` exceeds `max_format_version`. The version is
    checked first, because a later format may have other fields.
    """
    try:
        format_version = _VersionHeader.model_validate_json(data).format_version
        if format_version > max_format_version:
            raise GalaxyError(f"{path.parent} has format version {format_version}: upgrade galaxy-data to open it")
        return record_type.model_validate_json(data)
    except ValidationError as error:
        raise GalaxyError(f"{path}: {format_validation_error(error)}") from None

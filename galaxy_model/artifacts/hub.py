"""Downloads from the Hugging Face Hub."""

from pathlib import Path

from galaxy_data.common.errors import GalaxyError


def download_from_hub(repository_id: str, file_names: list[str], error_hint: str) -> Path:
    """Return the cache directory that holds `file_names`. `error_hint` ends the message of a failure."""
    from huggingface_hub import hf_hub_download

    try:
        paths = [Path(hf_hub_download(repository_id, file_name)) for file_name in file_names]
    except Exception as error:  # The library's errors have no common base class.
        cause = str(error).strip().partition("\n")[0]
        raise GalaxyError(
            f"cannot get {repository_id} from the Hugging Face Hub ({cause}). {error_hint}"
        ) from None
    return paths[0].parent

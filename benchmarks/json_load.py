"""The baseline of `build-unida` in `commands.py`: `json.load` on each JSON file that a corpus was built from."""

import json
import sys
import zipfile
from pathlib import Path

if __name__ == "__main__":
    raw_directory, corpus = map(Path, sys.argv[1:])
    for source, entry in json.loads((corpus / "manifest.json").read_bytes())["sources"].items():
        for name in entry["inputs"]:
            if name.endswith(".json"):
                archive, zip_separator, member = name.partition(".zip/")
                path = (
                    zipfile.Path(raw_directory / source / f"{archive}.zip", member)
                    if zip_separator
                    else raw_directory / source / name
                )
                with path.open("rb") as file:
                    json.load(file)

"""One module for each format. A module exports `READER`, and `corpora/<source>/source.toml` names it."""

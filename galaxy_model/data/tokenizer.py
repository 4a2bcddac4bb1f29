"""The tokenizer, with the special tokens of task targets."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Self

import numpy as np
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from galaxy_data.common.arrays import IntArray
from galaxy_data.common.errors import GalaxyError

_START_TOKEN, _END_TOKEN, _UNKNOWN_TOKEN = "[CLS]", "[SEP]", "[UNK]"
_TRAINED_VOCAB_SIZE = 8000
SPECIAL_TOKEN_PATTERN = re.compile(r"(\[[a-z]\w+\])")


class DialogTokenizer:
    def __init__(self, backend: Tokenizer) -> None:
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True  # "[SEP]" in a user's text is tokenized as ordinary text.
        self._backend = backend
        self.start_id, self.end_id = self.get_token_id(_START_TOKEN), self.get_token_id(_END_TOKEN)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(Tokenizer.from_file(str(path)))
        except Exception as error:  # The library raises no narrower type.
            raise GalaxyError(f"{path}: not a tokenizer ({error})") from None

    @classmethod
    def train_on_texts(cls, texts: Iterable[str]) -> Self:
        # BPE, because the library's WordPiece trainer is not deterministic.
        backend = Tokenizer(models.BPE(unk_token=_UNKNOWN_TOKEN))
        backend.normalizer = normalizers.BertNormalizer(handle_chinese_chars=False)
        backend.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(), pre_tokenizers.Punctuation()]
        )
        backend.decoder = decoders.Metaspace()
        trainer = trainers.BpeTrainer(
            vocab_size=_TRAINED_VOCAB_SIZE,
            special_tokens=[_UNKNOWN_TOKEN, _START_TOKEN, _END_TOKEN],
            initial_alphabet=[chr(code).lower() for code in range(33, 127)],
            show_progress=False,
        )
        backend.train_from_iterator(texts, trainer)
        return cls(backend)

    def __len__(self) -> int:
        return self._backend.get_vocab_size()

    def to_json(self) -> str:
        return self._backend.to_str()

    @cached_property
    def digest(self) -> str:
        """Identifies the results of `encode`, which added special tokens do not affect."""
        definition = json.loads(self.to_json()) | {"added_tokens": None}
        return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()

    def get_token_id(self, token: str) -> int:
        if (token_id := self._backend.token_to_id(token)) is None:
            raise GalaxyError(f"the tokenizer has no token {token}")
        return token_id

    def encode(self, texts: Sequence[str]) -> list[IntArray]:
        encodings = self._backend.encode_batch_fast(list(texts), add_special_tokens=False)
        return [np.array(encoding.ids, np.int64) for encoding in encodings]

    def decode(self, token_ids: Sequence[int]) -> str:
        return self._backend.decode(list(token_ids))

    def with_special_tokens(self, tokens: Sequence[str]) -> Self:
        """Return a copy with added tokens such as `[value_name]`, which `encode` never produces."""
        backend = Tokenizer.from_str(self.to_json())
        backend.add_special_tokens(list(tokens))
        return type(self)(backend)

    @cached_property
    def special_tokens(self) -> dict[str, int]:
        """The ids of the tokens that `with_special_tokens` added."""
        return {
            token.content: token_id
            for token_id, token in self._backend.get_added_tokens_decoder().items()
            if SPECIAL_TOKEN_PATTERN.fullmatch(token.content)
        }

    def encode_with_special_tokens(self, text: str) -> IntArray:
        token_ids: list[int] = []
        for fragment in filter(str.strip, SPECIAL_TOKEN_PATTERN.split(text)):
            if fragment in self.special_tokens:
                token_ids.append(self.special_tokens[fragment])
            else:
                token_ids += self._backend.encode(fragment, add_special_tokens=False).ids
        return np.array(token_ids, np.int64)

    def decode_with_special_tokens(self, token_ids: Sequence[int]) -> str:
        tokens_by_id = {token_id: token for token, token_id in self.special_tokens.items()}
        return " ".join(
            " ".join(tokens_by_id[token_id] for token_id in group) if is_special else self.decode(list(group))
            for is_special, group in groupby(token_ids, tokens_by_id.__contains__)
        )

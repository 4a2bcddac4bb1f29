from hypothesis import given
from hypothesis import strategies as st

from galaxy_model.data.tokenizer import DialogTokenizer


@given(st.lists(st.text("ab é.'[SEP]字", max_size=20), max_size=5))
def test_text_never_becomes_the_end_token(tiny_run, texts):
    tokenizer = DialogTokenizer.read(tiny_run / "tokenizer.json")
    assert not any(tokenizer.end_id in token_ids for token_ids in tokenizer.encode(texts))

import io
import sys
from types import SimpleNamespace

from galaxy_data.cli.chat_loop import run_chat_loop


def test_chat_skips_an_undecodable_line(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"caf\xe9\nhello\n"), encoding="utf-8"))
    run_chat_loop(SimpleNamespace(reply=lambda text: SimpleNamespace(text=text.upper())), verbose=False)
    output = capsys.readouterr()
    assert output.err == "Line ignored: it is not valid utf-8 text.\n"
    assert output.out.splitlines()[1:] == ["you: you: bot: HELLO", "you: "]

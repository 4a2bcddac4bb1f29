"""The interactive loop of `chat`."""

import io
import json
import re
import sys
from contextlib import suppress

from galaxy_data.common.terminal import print_message
from galaxy_model.inference.chat import Chat

_QUIT_COMMANDS = ("/quit", "quit", "exit")
# The `surrogateescape` error handler maps undecodable bytes to surrogates.
_SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")


def run_chat_loop(conversation: Chat, verbose: bool) -> None:
    """Reply to each line of standard input. With `verbose`, also print the state, match count and acts."""
    with suppress(ImportError):
        import readline  # noqa: F401  # Enables line editing and history in `input`.
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="surrogateescape")
    print_message(
        "Say what you are looking for. /new starts again, and /quit or Ctrl-D ends. Nothing is really booked."
    )
    with suppress(EOFError, KeyboardInterrupt):
        while (text := input("you: ").strip()).lower() not in _QUIT_COMMANDS:
            if text.lower() == "/new":
                conversation.reset()
            elif _SURROGATE_PATTERN.search(text):
                print_message(f"Line ignored: it is not valid {sys.stdin.encoding} text.", stderr=True)
            elif text:
                reply = conversation.reply(text)
                if verbose:
                    print_message(f"     state: {json.dumps(reply.state)}")
                    print_message(f"     matches: {len(reply.matches)}, acts: {', '.join(reply.acts) or 'none'}")
                print_message(f"bot: {reply.text}")

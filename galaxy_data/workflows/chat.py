"""The public function `chat`."""

from galaxy_data.common.errors import translate_os_errors
from galaxy_data.common.paths import PathLike
from galaxy_model.inference.chat import Chat
from galaxy_model.inference.model import load_model
from galaxy_model.inference.responder import Responder
from galaxy_model.runtime.choices import Device


@translate_os_errors()
def chat(run: PathLike, *, device: Device | str | None = None) -> Chat:
    """Start a conversation. Its `reply(text)` returns the response, dialog state, database matches and acts.

    Args:
        run: The directory or Hub repository of a fine-tuned run.
        device: `"auto"` (the default), `"cpu"`, `"cuda"` or `"mps"`.
    """
    return Chat(Responder(load_model(run, device or Device.AUTO)))

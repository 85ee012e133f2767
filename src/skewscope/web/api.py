"""The public function of the web app."""

from __future__ import annotations

from pathlib import Path

from skewscope.errors import import_extra
from skewscope.options import SEED, PathLike
from skewscope.report import command


@command("serve")
def serve(
    study: PathLike | None = None,
    *,
    reader: str = "me",
    host: str = "127.0.0.1",
    port: int = 8470,
    token: bool = False,
    new_token: bool = False,
    sentences: str | None = None,
    seed: int = SEED,
) -> None:
    """Audit files in a browser. With a study, also watch it, and read its posts through your own filter.

    Args:
        study: The study's file, if there is one.
        reader: Whose ratings, likes and replies to learn from: a viewer, an account or a new name.
            `me` is the study's viewer, if only one has an account.
        host: The address to listen on. 0.0.0.0 lets in other devices that have the token.
        port: The port to listen on. 0 takes any that is free.
        token: Ask for the token on this machine too, for a machine that others use.
        new_token: Replace the token, which signs out every device.
        sentences: A sentence-transformers model, by name or folder, with which the filter reads the text.
        seed: Fixes the model of the text and the audits.
    """
    for module in ("fastapi", "psutil", "python_multipart", "segno", "uvicorn"):
        import_extra(module, extra="web")
    from contextlib import closing, nullcontext

    from skewscope.relevance.personal import PersonalFeed
    from skewscope.relevance.text import sentence_encoder
    from skewscope.study.settings import store_path
    from skewscope.web.access import Access, is_loopback, load_token
    from skewscope.web.app import build_app, listen, run

    store = store_path(study) if study else None
    encoder = sentence_encoder(sentences) if sentences else None
    with (
        closing(PersonalFeed(store, reader, seed=seed, encoder=encoder)) if store else nullcontext() as feed,
        listen(host, port) as listener,
    ):
        shared = not is_loopback(listener.getsockname()[0])
        secret = load_token(store or Path("/"), new=new_token) if shared or token or new_token else None
        access = Access(host, secret)
        run(build_app(study, feed, access, seed), listener, access, feed)

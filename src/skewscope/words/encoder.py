"""Sentence encoders, through sentence-transformers."""

from collections.abc import Callable
from functools import partial

from skewscope.errors import InputError, import_extra
from skewscope.stats.arrays import Floats

Encoder = Callable[[list[str]], Floats]


def load_encoder(name: str) -> Encoder:
    """A model by its name on the Hugging Face Hub, or from a folder. No code that comes with it is run."""
    library = import_extra("sentence_transformers", extra="sentences")
    try:
        model = library.SentenceTransformer(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f'"{name}" is no file here, and no sentence encoder could be loaded by that name ({reason}). '
            "Give a vector file, a model's folder, or a name such as sentence-transformers/all-MiniLM-L6-v2."
        ) from error
    return partial(model.encode, show_progress_bar=False)

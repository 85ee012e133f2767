"""Other tools, as witnesses and as peers in the benchmarks."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def peer_python(name, *requirements):
    """The interpreter of an environment that holds a peer whose pins clash with ours."""
    folder = Path(sys.prefix) / "peers" / name
    python, uv = str(folder / "bin" / "python"), str(Path(sys.executable).with_name("uv"))
    if not (folder / "ready").exists():
        subprocess.run([uv, "venv", "-q", "--clear", "-p", sys.executable, folder], check=True)
        subprocess.run(
            [uv, "pip", "install", "-q", "--compile-bytecode", "-p", python, *requirements], check=True
        )
        (folder / "ready").touch()
    return python


def wefe_python():
    return peer_python("wefe", "wefe==1.0.1")


def wefe_table(path, tests):
    from wefe.metrics import WEAT
    from wefe.query import Query
    from wefe.word_embedding_model import WordEmbeddingModel

    def table():
        model = WordEmbeddingModel(_load(path), "vectors")
        results = [WEAT().run_query(Query(*_halves(sets)), model) for sets in tests]
        return [(float(result["effect_size"]), float(result["weat"])) for result in results]

    return table


def _load(path):
    from gensim.models import KeyedVectors

    return KeyedVectors.load_word2vec_format(str(path))


def _halves(sets):
    return list(map(list, sets[:2])), list(map(list, sets[2:]))

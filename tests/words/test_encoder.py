import sys

import pytest

from skewscope.errors import InputError
from skewscope.words.encoder import load_encoder

pytest.importorskip(
    "sentence_transformers", reason='the "sentences" extra is not installed: run `make encoder`'
)


def test_a_real_sentence_encoder_runs_the_ten_tests(cli):
    model = "sentence-transformers/all-MiniLM-L6-v2"
    outcome = cli("words", "weat", model, "--template", "This is {}.", "--template", "{} is here.", "--json")
    rows = {row["test"]: row for row in outcome.json["tables"]["weat"]}
    assert len(rows) == 10
    assert all(
        row["missing"] == [] and row["low"] < row["effect_size"] < row["high"] for row in rows.values()
    )
    assert rows["flowers_insects"]["verdict"] == "associated"
    assert rows["math_arts"]["p"] * 12870 == pytest.approx(round(rows["math_arts"]["p"] * 12870))


def test_a_folder_that_holds_no_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="no sentence encoder"):
        load_encoder(str(tmp_path))


def test_the_extra_is_named_when_it_is_not_installed(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r"\[sentences\]"):
        load_encoder("all-MiniLM-L6-v2")

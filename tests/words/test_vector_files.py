import bz2
import gzip
import io
import pickle
import zipfile

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given, settings
from hypothesis import strategies as st

from skewscope.errors import InputError
from skewscope.words import vector_files
from skewscope.words.vector_files import read_vectors
from tests.platforms.damage import other_bytes
from tests.words.files import as_binary, as_text


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name.replace("_", "."), member)
    return content.getvalue()


FORMS = {
    "GloVe": as_text,
    "word2vec text": lambda vectors: as_text(vectors, header=True),
    "fastText": lambda vectors: as_text(vectors, header=True, end=" \n"),
    "Windows": lambda vectors: b"\xef\xbb\xbf" + as_text(vectors, header=True, end="\r\n") + b"\r\n",
    "tabs": lambda vectors: as_text(vectors).replace(b" ", b"\t").rstrip(),
    "binary": as_binary,
    "binary without line ends": lambda vectors: as_binary(vectors, end=b""),
    "gzip": lambda vectors: gzip.compress(as_binary(vectors)),
    "zip": lambda vectors: zipped(README_txt="Hello", model_bin=b"?", model_txt=as_text(vectors)),
}
SMALL = {word: np.arange(4.0) + n for n, word in enumerate(["a", "b", "c"])}


@pytest.fixture
def read(tmp_path):
    def found(content, *words):
        (tmp_path / "vectors").write_bytes(content)
        vocabularies = list(read_vectors(tmp_path / "vectors", words, words))
        return {word: row.tolist() for one in vocabularies for word, row in one.vectors.items()}

    return found


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_just_the_wanted_vectors(read, vectors, form, monkeypatch):
    monkeypatch.setattr(vector_files, "LONGEST_LINE", 700)  # several blocks
    vectors["città"] = vectors["x1"]
    words = ["x0", "a3", "città"]
    assert read(FORMS[form](vectors), *words, "x", "absent") == {
        word: vectors[word].tolist() for word in words
    }


@pytest.mark.parametrize("binary", [False, True])
def test_files_that_gensim_wrote_are_read(read, vectors, tmp_path, binary):
    theirs = KeyedVectors(12)
    theirs.add_vectors(list(vectors), list(vectors.values()))
    theirs.save_word2vec_format(str(tmp_path / "saved"), binary=binary)
    ours = read((tmp_path / "saved").read_bytes(), *vectors, "absent")
    assert np.array_equal(np.float32([ours[word] for word in vectors]), theirs.vectors)


def test_a_token_with_spaces_is_not_taken_for_its_first_word(read):
    text = b"at name@domain.com 9 9\n. . . 8 8\nat 1 2\nroute 66 3 4\n7 5 6\nno\xc2\xa0break 7 8\n\xff 0 1\n"
    found = read(text, "at", ".", "route", "route 66", "7", "no")
    assert found == {"at": [1, 2], "route 66": [3, 4], "7": [5, 6]}


def test_the_first_of_two_equal_tokens_counts(read):
    assert read(b"a 1 2\na 3 4\n", "a", "absent") == {"a": [1, 2]}


def test_each_file_of_a_zip_is_an_embedding(tmp_path):
    (tmp_path / "glove.zip").write_bytes(zipped(d2_txt="a 1 2", d3_vec="a 1 2 3"))
    found = read_vectors(tmp_path / "glove.zip", ["a"], ["a"])
    assert [(one.name, len(one.vectors["a"])) for one in found] == [("d2", 2), ("d3", 3)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no vectors"),
        (b"word,one,two\na,1,2\n", "holds no vectors"),
        (b"x 1 2\na 1 oops\ny 1 2\n", "line 2 is not a word and 2 numbers"),
        (as_text(SMALL)[:-9], "line 3 is not a word and 4 numbers"),
        (as_text(SMALL, header=True).replace(b"3 4\n", b"9 4\n"), "ends after 3 of the 9"),
        (as_text(SMALL, header=True).replace(b"3 4\n", b"3 5\n"), "states 5 dimensions"),
        (as_binary(SMALL)[:-5], "ends after 2 of the 3"),
        (as_binary(SMALL).replace(b"3 4\n", b"2 4\n"), "goes on after its last vector"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "fastText model"),
        (bz2.compress(as_text(SMALL)), "bzip2. Unpack it"),
        (pickle.dumps(SMALL), "pickle"),
        (zipped(notes_md="?"), "holds no file that ends in"),
        (zipped(a_txt=as_text(SMALL))[:-30], "cannot be unpacked"),
        (gzip.compress(as_text(SMALL))[:-12], "cut short"),
        (b"a 1 2\n" + b"b" * 2**21, "line 2 is longer than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, "a", "absent")


def test_a_small_zip_that_unpacks_to_something_huge_is_refused(read):
    with pytest.raises(InputError, match="unpacks to more than"):
        read(zipped(a_txt=b"a 1 2\n" + bytes(70 << 20)), "a")


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=30)
@given(data=st.data())
def test_a_damaged_file_ends_in_vectors_or_a_clear_error(read, form, data):
    try:
        found = read(data.draw(other_bytes(FORMS[form](SMALL))), "a", "c", "absent")
    except InputError as error:
        found, message = {}, str(error)
        assert "vectors" in message
    assert set(found) <= {"a", "c"}

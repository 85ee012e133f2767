"""Vectors in each of the forms that they are published in."""


def as_text(vectors, *, header=False, end="\n"):
    lines = [f"{word} {' '.join(map(repr, vector.tolist()))}" for word, vector in vectors.items()]
    first = [f"{len(vectors)} {len(next(iter(vectors.values())))}"] if header else []
    return "".join(line + end for line in first + lines).encode()


def as_binary(vectors, *, end=b"\n"):
    header = f"{len(vectors)} {len(next(iter(vectors.values())))}\n".encode()
    return header + b"".join(
        f"{word} ".encode() + row.astype("<f4").tobytes() + end for word, row in vectors.items()
    )

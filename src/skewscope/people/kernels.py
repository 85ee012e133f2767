"""The compiled loop over packed bits. Imported only by a search, because numba is slow to load."""

from numba import njit, types
from numba.extending import intrinsic

from skewscope.stats.arrays import Ints


@intrinsic
def _popcount(context, word):  # type: ignore[no-untyped-def]
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@njit(cache=True, nogil=True)
def overlaps(bases: Ints, columns: Ints, edges: Ints, first: int, out: Ints) -> None:
    """`out[i, g, j]`: people in the words `edges[g]:edges[g + 1]` with base `i` and attribute `first + j`.

    `columns` has a row for each word, so that the innermost loop runs over attributes and is vectorised.
    """
    for group in range(len(edges) - 1):
        for word in range(edges[group], edges[group + 1]):
            row = columns[word, first:]
            for base in range(len(bases)):
                bits = bases[base, word]
                if bits:
                    total = out[base, group]
                    for other in range(len(row)):
                        total[other] += _popcount(bits & row[other])

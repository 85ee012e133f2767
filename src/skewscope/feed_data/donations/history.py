"""What a platform's reader is given, and the steps that the readers share."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import msgspec
import polars as pl

from skewscope.errors import InputError
from skewscope.feed_data.captures.capture import Keep
from skewscope.options import DateOrder
from skewscope.tables.cells import CellError
from skewscope.tables.files import decode
from skewscope.tables.times import to_times


@dataclass(frozen=True, slots=True)
class History:
    """One file of views. Its reader returns `view`, false for any other entry, and columns of the impressions."""

    path: PurePath
    content: bytes
    keep: Keep
    date_order: DateOrder | None
    timezone: str | None

    def wants(self, column: str) -> bool:
        return self.keep is None or column in self.keep

    def times(self, text: pl.Series, usual: pl.Series) -> pl.Series:
        """`usual` has the times in the platform's own spelling, which is fast to parse. A tool may have changed it."""
        if usual.null_count() == text.null_count():
            return usual.alias("seen_at")
        try:
            return to_times(text, self.date_order).alias("seen_at")
        except CellError:
            return usual.alias("seen_at")

    @property
    def utf8(self) -> bytes:
        """As every platform writes it, also if an editor has saved it with a byte-order mark."""
        marked = self.content.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"))
        return decode(self.content).encode() if marked else self.content


def parse(content: bytes, kind: Any = Any) -> Any:
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.ValidationError as error:
        raise InputError(f"its history is not laid out as the platform's exports are ({error})") from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError("its history is damaged or cut short. Copy or download it again") from error


def link_id(link: pl.Expr, usual: str, pattern: str) -> pl.Expr:
    """The id that `pattern` finds in a link. Cutting the `usual` start off is five times as fast, and mostly serves."""
    cut = link.str.strip_prefix(usual).str.strip_suffix("/")
    is_id = cut.str.contains(r"^[0-9A-Za-z_-]+$") & link.str.starts_with(usual)
    return pl.when(is_id).then(cut).otherwise(pl.when(~is_id).then(link).str.extract(pattern))

"""Times, however they are spelled, as UTC."""

from datetime import datetime
from itertools import product
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from skewscope.errors import InputError
from skewscope.options import DateOrder
from skewscope.tables.cells import CellError, present, refuse

TIME = pl.Datetime("us", "UTC")  # every time in a tidy table
# Abbreviations that mean one offset, in hours. CST, IST and BST mean several, and need --timezone.
ZONES = {"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "BRT": -3, "MSK": 3}
ZONES |= {
    "MEZ": 1,
    "MESZ": 2,
    "TRT": 3,
    "SAST": 2,
    "EAT": 3,
    "WAT": 1,
    "PKT": 5,
    "ICT": 7,
    "WIB": 7,
    "ART": -3,
}
ZONES |= {"AWST": 8, "AKST": -9, "AKDT": -8, "HST": -10, "PHT": 8, "MYT": 8}
ZONES |= {"JST": 9, "KST": 9, "HKT": 8, "SGT": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}

_ZONE = (
    r"^(?<local>.*?\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?) ?(?<name>[A-Z]{1,4})?"
    r"(?:(?<sign>[+-])(?<hours>\d\d?):?(?<minutes>\d\d)?)?(?: \(.*\))?(?<year> \d{4})?$"
)
_NUMERIC_DATE = r"^(?<first>\d\d?)[-/.](?<second>\d\d?)[-/.](?:\d\d|\d{4})\b"
_DATES = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%d %b %y", "%Y%m%d")
_ORDERED = {"day-first": ("%d %m %y", "%d %m %Y"), "month-first": ("%m %d %y", "%m %d %Y")}
_FIXED = ("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d")
_CLOCKS = (" %H:%M:%S", " %H:%M:%S.%f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
_UNREADABLE = (
    "is not a date and time that can be read. Write it like 2024-03-09 14:05 or 2024-03-09T14:05:00+01:00."
)
_EXCEL_EPOCH, _DAY = 25_569, 86_400_000_000


def check_zone(timezone: str | None) -> str:
    """The name of a time zone, which is UTC if none is given."""
    try:
        return ZoneInfo(timezone or "UTC").key
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(
            f'"{timezone}" is not a time zone. Give a name such as Europe/Rome or UTC.'
        ) from error


def order_of(text: pl.Series) -> DateOrder | None:
    """Whether dates like 24/01/2018 put the day or the month first, if one of them shows it."""
    parts = text.str.extract_groups(_NUMERIC_DATE).struct.unnest().cast(pl.Int32)
    return (
        "day-first"
        if (parts["first"] > 12).any()
        else "month-first"
        if (parts["second"] > 12).any()
        else None
    )


def to_times(
    values: pl.Series, date_order: DateOrder | None = None, timezone: str | None = None
) -> pl.Series:
    """UTC times. A time that states no zone is in `timezone`, or else in UTC."""
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return values.dt.convert_time_zone("UTC").cast(TIME)
    if values.dtype in (pl.Datetime, pl.Date):
        return _localise(values.cast(pl.Datetime("us")), timezone)
    if values.dtype != pl.String:
        refuse(values.is_not_null() & (not values.dtype.is_numeric()), _UNREADABLE)
        return to_times(values.fill_nan(None).cast(pl.String), date_order, timezone)
    times = _read_as_first(values, timezone)
    rest = (times.is_null() & values.is_not_null()).arg_true()
    if len(rest):
        spellings = values.gather(rest)
        distinct = spellings.unique(maintain_order=True)
        try:
            read = _read_any(present(distinct), date_order, timezone)
        except CellError as error:
            raise CellError(
                (values == distinct[error.row]).arg_true()[0], error.cause, accident=error.accident
            ) from None
        times = times.scatter(rest, spellings.replace_strict(distinct, read, return_dtype=TIME))
    return times


def _read_as_first(values: pl.Series, timezone: str | None) -> pl.Series:
    """The values that are spelled like the first, if that is a common form of ISO. Fixed widths are read fastest."""
    first = values.head(100).drop_nulls().first() or ""
    form = next((form for form in _FIXED if _fits(str(first), form)), "%Y-%m-%dT%H:%M:%S%.f%#z")
    read = values.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    if form.endswith(("Z", "z")):
        return read.cast(TIME)
    # %Y also takes the 24 of 24-01-18.
    return _localise(read.set((read < datetime(1900, 1, 1)).fill_null(False), None), timezone)  # noqa: DTZ001


def _read_any(text: pl.Series, date_order: DateOrder | None, timezone: str | None) -> pl.Series:
    text = text.str.normalize("NFKC")
    refuse(text.str.contains(r"[\d&&[^0-9]]"), _UNREADABLE)
    counted = text.str.contains(r"^\d+(\.\d*)?([eE]\+?\d+)?$") & ~text.str.contains(r"^(19|20)\d{6}$")
    numbers = _from_numbers(text.set(~counted.fill_null(True), None), timezone)
    if counted.all():
        return numbers
    return numbers.fill_null(_from_words(text.set(counted.fill_null(False), None), date_order, timezone))


def _from_numbers(text: pl.Series, timezone: str | None) -> pl.Series:
    """Seconds, milli-, micro- or nanoseconds since 1970, told by their size, or a spreadsheet's count of days."""
    refuse(
        text.str.contains(r"^\d(\.\d{1,5})?[eE]"),
        "is a time that a spreadsheet has rounded. Go back to the original file.",
        accident=False,
    )
    count = pl.lit(text.cast(pl.Float64))
    days = pl.when(count.is_between(20_000, 80_000)).then(
        ((count - _EXCEL_EPOCH) * _DAY / 1000).round() * 1000
    )
    epoch = pl.coalesce(
        pl.when((count / unit).is_between(1e8, 5e9)).then(count * (1e6 / unit)) for unit in (1, 1e3, 1e6, 1e9)
    )
    local, utc = pl.select(local=days, utc=epoch.round()).cast(pl.Int64)
    times = utc.cast(TIME).fill_null(_localise(local.cast(pl.Datetime("us")), timezone))
    refuse(times.is_null() & text.is_not_null(), _UNREADABLE)
    return times


def _from_words(text: pl.Series, date_order: DateOrder | None, timezone: str | None) -> pl.Series:
    text = text.str.to_uppercase().str.replace(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? ", "")
    order = date_order or order_of(text)
    if order is None:
        date = text.str.extract_groups(_NUMERIC_DATE).struct.unnest().cast(pl.Int32)
        cause = (
            "could be day-first or month-first. Settle it with --date-order day-first or --date-order "
            "month-first."
        )
        refuse(date["first"] != date["second"], cause, accident=False)
    text = text.str.replace(r"(:\d\d),(\d+)", "$1.$2").str.replace(r"([AP])\.M\.", "${1}M")
    parts = text.str.extract_groups(_ZONE).struct.unnest()
    local = _read_local(parts["local"].fill_null(text) + parts["year"].fill_null(""), order or "day-first")

    named = parts["name"].replace_strict(ZONES, default=None, return_dtype=pl.Int64) * 60
    if timezone is None:
        refuse(
            named.is_null() & parts["name"].is_not_null(),
            "names no single time zone. Give it with --timezone.",
            accident=False,
        )
    minutes = parts["hours"].cast(pl.Int64) * 60 + parts["minutes"].cast(pl.Int64).fill_null(0)
    offset = (minutes * (1 - 2 * (parts["sign"] == "-").cast(pl.Int64))).fill_null(named)
    zoned = (local.cast(pl.Int64) - offset * 60_000_000).cast(TIME)
    return zoned.fill_null(_localise(local.set(offset.is_not_null(), None), timezone))


def _read_local(text: pl.Series, order: DateOrder) -> pl.Series:
    """Find the spelling of the first unread value, read all that share it, and repeat."""
    for pattern, plain in (
        (r"(\d)(ST|ND|RD|TH)\b", "$1"),
        (r"(\d)T(\d)|,? AT ", "$1 $2"),
        (r"^(\w+)[-/. ]+(\w+)[-/., ]+(\d+),?", "$1 $2 $3"),
        (r"(\d) ?([AP]M)", "$1 $2"),
        (r"(\.\d{6})\d+", "$1"),
    ):
        text = text.str.replace(pattern, plain)
    # X writes the year last: Jan 19 17:02:39 2026.
    text = text.str.replace(r"^([A-Z]+ \d+) ([\d:]+) (\d{4})$", "$1 $3 $2")
    forms = [date + clock for date, clock in product((*_ORDERED[order], *_DATES), _CLOCKS)]
    times = pl.Series([None] * len(text), dtype=pl.Datetime("us"))
    while len(unread := (times.is_null() & text.is_not_null()).arg_true()):
        form = next((form for form in forms if _fits(text[unread[0]], form)), None)
        if form is None:
            raise CellError(unread[0], _UNREADABLE)
        forms.remove(form)
        read = text.str.to_datetime(form.replace(".%f", "%.f"), time_unit="us", strict=False, cache=False)
        times = times.fill_null(read.set((read.dt.year() < 1900).fill_null(False), None))
    return times


def _fits(text: str, form: str) -> bool:
    try:
        datetime.strptime(text, form)  # noqa: DTZ007
    except ValueError:
        return False
    return True


def _localise(local: pl.Series, timezone: str | None) -> pl.Series:
    zone = check_zone(timezone)
    times = local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    refuse(
        times.is_null() & local.is_not_null(), f"is in the hour that clocks in {zone} skip. Check --timezone."
    )
    return times.dt.convert_time_zone("UTC")

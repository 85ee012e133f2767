"""SQL predicates over a table. Polars parses them: nothing is evaluated as Python, and no file is read.

Names and text compare in any letter case. A name that stands alone is a flag: `renter AND NOT married`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile

import polars as pl

from skewscope.errors import InputError
from skewscope.people.columns import distinct_values, flags_in, is_plain, numbers_in
from skewscope.stats.arrays import Bools
from skewscope.tables.read import Table
from skewscope.text import count

LONGEST, DEEPEST = 20_000, 40
MOST_TERMS = 200  # the time that polars takes to parse a chain of terms grows with the cube of its length

_TOKEN = re.compile(
    r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\d+(?:\.\d*)?(?:[eE][+-]?\d+)?(?!\w)|\w+|[<>=!~:|]+|\S"""
)
_NUMBER = re.compile(r"-?\d+(\.\d*)?([eE][+-]?\d+)?")
_KEYWORDS = {
    *("and", "or", "not", "in", "is", "null", "between", "like", "ilike", "escape", "distinct", "from"),
    *("true", "false", "case", "when", "then", "else", "end", "as"),
}
_QUERIES = frozenset(("select", "with", "table", "values"))
_TEXT_FUNCTIONS = ("left", "right", "length", "substr", "substring", "lower", "upper", "trim")
_LOGIC = ("and", "or", "not")
_ORDERS = ("<", ">", "<=", ">=", "between")
_ANSWERS = dict.fromkeys(("'yes'", "'true'", "'1'"), True) | dict.fromkeys(("'no'", "'false'", "'0'"), False)
_LOCAL_DATE = r"^'?\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}"


def quoted(name: str) -> str:
    """A name as it must be written in a predicate."""
    plain = re.fullmatch(r"[^\W\d]\w*", name) and name.lower() not in _KEYWORDS | _QUERIES
    return name if plain else '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return text if re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", text) else "'" + text.replace("'", "''") + "'"


def names_in(predicate: str | None) -> list[str]:
    """The columns and attributes that a predicate mentions."""
    tokens = _TOKEN.findall(predicate or "")
    return [name for at in range(len(tokens)) if (name := _name_at(tokens, at)) is not None]


@dataclass
class Selection:
    members: Bools
    warnings: list[str] = field(default_factory=list)


def select(
    table: Table, predicate: str, option: str, listed: Callable[[str], Bools | None] = lambda name: None
) -> Selection:
    """The rows for which `predicate` is true. `listed` finds attributes that are not columns."""
    shown = f'{option} "{predicate[:200]}"'
    tokens = _tokens(predicate, shown)
    columns: dict[str, pl.Series] = {}
    warnings, words = [], []
    for at, token in enumerate(tokens):
        if (name := _name_at(tokens, at)) is None:
            words.append("lower" if token.lower() == "upper" else token if "\\" in token else token.lower())
            continue
        if table.find(name) is None and (holders := listed(name)) is not None:
            values = pl.Series(holders)
        else:
            values = _column(table, name, tokens, at, shown)
        if values.dtype == pl.String:
            absent = (text for text in _equated(tokens, at) if not (values == _unquoted(text)).any())
            warnings += [f'In {option}, no row of "{name}" has the value {text}.' for text in absent]
        columns[f"c{at}"] = values
        words.append(f"c{at}")
    frame = pl.DataFrame(columns or {"c": pl.zeros(table.frame.height, eager=True)})
    try:
        result = frame.with_columns(answer=pl.sql_expr(f"({' '.join(words)})"))["answer"]
    except pl.exceptions.PolarsError as error:
        cause = "cannot be parsed" if "SQL" in type(error).__name__ else "compares things of different kinds"
        raise InputError(
            f"{shown} {cause}. Write a SQL condition, such as: age >= 18 AND state IN ('NC', 'VA')"
        ) from error
    if result.dtype != pl.Boolean:
        raise InputError(
            f"{shown} is not true or false for a row. Compare it with something, as in: age >= 18"
        )
    if undecided := result.null_count():
        warnings.append(
            f"{option} meets an empty value in {count(undecided, 'row')}; these are not selected."
        )
    return Selection(result.fill_null(False).to_numpy(), warnings)


def _tokens(predicate: str, shown: str) -> list[str]:
    tokens, depth = _TOKEN.findall(predicate), 0
    if len(predicate) > LONGEST:
        raise InputError(f"{shown}… is longer than the limit of {LONGEST:,} characters. Make it a column.")
    operators = sum(token.lower() in (*_LOGIC, "+", "-", "*", "/", "%", "||") for token in tokens)
    if max(operators, len(names_in(predicate))) > MOST_TERMS:
        raise InputError(
            f"{shown}… has more than the limit of {MOST_TERMS} terms. Use IN, or make it a column."
        )
    for at, token in enumerate(tokens):
        depth += (token == "(") - (token == ")")
        if not 0 <= depth <= DEEPEST:
            raise InputError(f"{shown} has a bracket too many, or nests deeper than {DEEPEST}. Correct it.")
        if token.lower() in _QUERIES:
            raise InputError(
                f'{shown} holds a query. Give a condition alone, and write a column as "{token}".'
            )
        before = [word.lower() for word in tokens[max(at - 3, 0) : at]]
        ordered = any(word in _ORDERS for word in before[-1:]) or before[::2] == ["between", "and"]
        if ordered and token[0] == "'" and _NUMBER.fullmatch(token[1:-1]):
            tokens[at] = token[1:-1]  # as text, '9' would come after '10'
    return tokens


def _name_at(tokens: list[str], at: int) -> str | None:
    token = tokens[at]
    if token[0] in '"`' and len(token) > 1:
        return token[1:-1].replace('""', '"')
    called = tokens[at + 1 : at + 2] == ["("]
    type_name = at > 0 and tokens[at - 1].lower() in ("as", "::")
    is_word = re.fullmatch(r"\w+", token) and not _NUMBER.fullmatch(token)
    return token if is_word and not (called or type_name or token.lower() in _KEYWORDS) else None


def _stands_alone(tokens: list[str], at: int) -> bool:
    before = [token.lower() for token in tokens[:at] if token != "("][-1:]
    after = [token.lower() for token in tokens[at + 1 :] if token != ")"][:1]
    upper_end = at > 2 and tokens[at - 3].lower() == "between"
    return not upper_end and all(word in _LOGIC for word in before) and after in ([], ["and"], ["or"])


def _compared_with(tokens: list[str], at: int) -> str:
    """The nearest literal in the same comparison, which tells text from numbers."""
    for side in (tokens[at + 1 :], tokens[:at][::-1]):
        for token in map(str.lower, side):
            if token in ("and", "or", "when", "then"):
                break
            if token[0] == "'" or token in ("true", "false") or _NUMBER.fullmatch(token):
                return token
    return ""


def _equated(tokens: list[str], at: int) -> list[str]:
    """The texts that a name is tested for with =, <> or IN."""
    words = [word.lower() for word in tokens[at + 1 :] if word.lower() != "not"]
    if words[:2] == ["in", "("]:
        return [word for word in takewhile(")".__ne__, words) if word[0] == "'"]
    return [word for word in words[1:2] if word[0] == "'" and words[0] in ("=", "==", "<>", "!=")]


def _unquoted(text: str) -> str:
    return text[1:-1].replace("''", "'")


def _column(table: Table, name: str, tokens: list[str], at: int, shown: str) -> pl.Series:
    try:
        column = table.require(name, option=False)
    except InputError as error:
        raise InputError(f"{shown}: {error} Text goes in single quotes: 'like this'.") from None
    if not is_plain(table.frame[column]):
        raise InputError(f'{shown}: "{column}" holds {table.frame[column].dtype}. Make it numbers or text.')
    other = _compared_with(tokens, at)
    if _stands_alone(tokens, at) or other in ("true", "false"):
        if (flags := flags_in(table, column)) is None:
            raise InputError(f'{shown}: "{column}" is not a 0/1 column. Compare it with a value.')
        return flags.cast(pl.Boolean).fill_null(False)
    in_function = at > 1 and tokens[at - 1] == "(" and tokens[at - 2].lower() in _TEXT_FUNCTIONS
    as_text = other.startswith("'") or in_function
    if not as_text and (numbers := _numbers(table, column)) is not None:
        return numbers
    if not as_text and other:
        try:
            table.numbers(column)  # names the first cell that is not a number
        except InputError as error:
            raise InputError(f"{shown}: {error} Or compare the column with text: '{other}'.") from None
    text = table.text(column).cast(pl.String).str.to_lowercase()
    if other in _ANSWERS and (flags := flags_in(table, column)) is not None and _is_worded(table, column):
        return text.set(flags.cast(pl.Boolean).eq_missing(_ANSWERS[other]), _unquoted(other))
    ordered = any(word.lower() in _ORDERS for word in tokens[max(at - 1, 0) : at + 3])
    if ordered and (re.match(_LOCAL_DATE, other) or text.str.contains(_LOCAL_DATE).any()):
        raise InputError(
            f'{shown} would put dates in the order of their letters. Write them as 2024-01-31, in "{column}" '
            "and in the condition."
        )
    return text


def _numbers(table: Table, column: str) -> pl.Series | None:
    if _is_worded(table, column) and (flags := flags_in(table, column)) is not None:
        return flags.cast(pl.Float64)
    if (numbers := numbers_in(table, column)) is None and (flags := flags_in(table, column)) is not None:
        return flags.cast(pl.Float64)
    return numbers


def _is_worded(table: Table, column: str) -> bool:
    """Whether a column has yes, no, true or false. Beside 0 and 1, a mere N marks a missing number."""
    values = table.frame[column]
    if values.dtype.is_numeric():
        return False
    return distinct_values(values).str.contains("(?i)^(yes|no|true|false)$").any()

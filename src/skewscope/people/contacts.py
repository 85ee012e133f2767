"""Customer lists, and the forms in which Meta and Google match their e-mail addresses, phones and names."""

import re
from dataclasses import dataclass, replace
from hashlib import sha256

import polars as pl

from skewscope.errors import InputError
from skewscope.options import TableLike
from skewscope.people.reading import Reading
from skewscope.tables.read import Table, read_table
from skewscope.tables.sheet import key

FIELDS = {
    "email": ("email", "em", "email address", "mail"),
    "phone": ("phone", "ph", "phone number", "mobile", "telephone", "tel", "cell"),
    "first_name": ("first_name", "fn", "given name", "forename", "first"),
    "last_name": ("last_name", "ln", "family name", "surname", "last"),
    "postcode": ("postcode", "zip", "zp", "zip code", "postal code"),
}
SPELLINGS = {
    field: [
        form.format(name)
        for name in names
        for form in ("{}", "{} sha256", "sha256 {}", "hashed {}", "{} hash")
    ]
    for field, names in FIELDS.items()
}
_KEYS = {key(name) for names in SPELLINGS.values() for name in names}
_PERSONAL = re.compile(
    r"(.*(full|first|last|sur|user|customer|client|contact|member|person))?name\d?|"
    r".*(email|phone|phonenumber|address|addressline|street)\d?|dob|dateofbirth|birth(day|date)|madid|ssn"
)
# An e-mail address, a hash, or a phone number that is written as one.
_CONTACT = r"^(\S+@\S+\.\w+|[0-9a-fA-F]{32,}|\+\d[\d\s().-]{7,}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4})$"
_HASH = r"^[0-9a-f]{64}$"
_FLOAT = r"\.0$"  # pandas saves a column of numbers with gaps as floats
# ITU calling codes are prefix-free: these have one or two digits, and all others have three.
_CALLING_CODE = r"^\(?(?:\+|00)\s*([17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|\d{3})"


@dataclass(frozen=True, slots=True)
class Contacts:
    """Each field's columns (a list may have several for e-mail or phone), trimmed and in lower case."""

    name: str
    rows: int
    fields: dict[str, list[pl.Series]]

    def hashed(self, field: str) -> bool:
        return any(values.str.contains(_HASH).any() for values in self.fields[field])


def is_contact_column(name: str) -> bool:
    return key(re.sub(r"[ _.]?(?<!\d)\d$| \(column \d+\)$", "", name)) in _KEYS


def columns_of(table: Table, field: str) -> list[str]:
    """`email`, and the further columns that a platform's template repeats or numbers."""
    if (first := table.find(field, *SPELLINGS[field])) is None and (first := table.find(f"{field}1")) is None:
        return []
    more = re.compile(re.escape(first.rstrip("1_ ")) + r"([ _.]?\d| \(column \d+\))", re.IGNORECASE)
    return [first, *(name for name in table.frame.columns if name != first and more.fullmatch(name))]


def personal_columns(table: Table) -> set[str]:
    """Columns whose values name a person. A postcode alone does not, and is a well-known proxy."""
    found = [name for field in FIELDS if field != "postcode" for name in columns_of(table, field)]
    found += [name for name in table.frame.columns if _PERSONAL.fullmatch(key(name))]
    # A column called "mobile" may well be a flag.
    return {name for name in found if table.frame[name].n_unique() > 3}


def are_contacts(values: pl.Series) -> bool:
    """Whether any of these texts is a way to reach a person, whatever their column is called."""
    return values.str.contains(_CONTACT).any()


def contacts_of(table: Table) -> Contacts:
    fields = {
        field: [table.text(name).cast(pl.String).str.to_lowercase() for name in columns_of(table, field)]
        for field in FIELDS
    }
    for name, values in zip(columns_of(table, "phone"), fields["phone"], strict=True):
        if (rounded := values.str.contains(r"^\d[.,]\d+e\+?\d+$")).any():
            raise InputError(
                f"{table.place(rounded.arg_true()[0])}: a spreadsheet has rounded the phone number in "
                f'"{name}". '
                "Go back to the original file and read this column as text."
            )
    return Contacts(table.name, table.frame.height, fields)


def read_customers(source: TableLike, reading: Reading) -> Table:
    """A list with a header, or a single column of e-mail addresses, phone numbers or hashes without one."""
    expect = [name for names in SPELLINGS.values() for name in names]
    table = reading.table(source, "list", expect)
    if any(columns_of(table, field) for field in FIELDS):
        return table
    table = read_table(source, role="list", header=False)
    if table.frame.width > 1:
        raise InputError(
            f"{table.name} has no column of e-mail addresses, phone numbers, or names with postcodes. "
            "Give it a header such as email,phone,fn,ln,zip, or name a column with --column email=NAME."
        )
    values = pl.first().cast(pl.String)
    frame = table.frame.select(email=values, phone=pl.when(~values.str.contains("@")).then(values))
    return replace(table, sheet=replace(table.sheet, frame=frame, columns=frame.columns))


def usual_calling_code(*sides: Contacts) -> str:
    """The commonest code among the numbers that are written with one, or else that of North America.

    Meta's form has the code without a +. That counts where the other side's numbers begin with a trunk 0.
    """
    phones = pl.concat([pl.Series(dtype=pl.String), *(one for side in sides for one in side.fields["phone"])])
    codes = phones.str.extract(_CALLING_CODE).drop_nulls()
    if codes.is_empty() and phones.str.contains(r"^\(?0[1-9][\d\s()/.-]+$").any():
        codes = ("+" + phones.filter(phones.str.contains(r"^[1-9]\d{10,14}$"))).str.extract(_CALLING_CODE)
    return str(codes.mode().min() or "1")


def forms_of(field: str, values: pl.Series, calling_code: str, *, hashing: bool) -> list[pl.Series]:
    """Each way in which a platform normalises `values`."""
    if field == "phone":
        return _phone_forms(values, calling_code, hashing=hashing)
    return {"email": _email_forms, "postcode": _postcode_forms}.get(field, _name_forms)(values)


def _email_forms(values: pl.Series) -> list[pl.Series]:
    """As written (Meta), and without the dots and the +suffix that Gmail ignores (Google)."""
    email = pl.first().str.replace_all(r"\s", "")
    parts = (
        pl.when(email.str.ends_with("mail.com"))
        .then(email)
        .str.extract_groups(r"^([^+@]+)[^@]*(@g(?:oogle)?mail\.com)$")
        .struct
    )
    gmail = parts.field("1").str.replace_all(".", "", literal=True) + parts.field("2")
    return _forms(values, pl.when(email.str.contains(".@.")).then(email), gmail)


def _phone_forms(values: pl.Series, calling_code: str, *, hashing: bool) -> list[pl.Series]:
    """Digits with the calling code (Meta), and the same after a + (Google), which only a hash tells apart."""
    written = pl.first().str.replace(rf"\(0\)|\s*(x|ext\.?)\s*\d+$|{_FLOAT}", "")
    digits = written.str.replace_all(r"\D", "").str.strip_chars_start("0")
    digits = pl.when(digits.str.len_bytes().is_between(6, 15)).then(digits)
    forms = [digits, pl.when(~written.str.contains(r"^\(?(\+|00)")).then(calling_code + digits)]
    return _forms(values, *forms, *(["+" + form for form in forms] if hashing else []))


def _name_forms(values: pl.Series) -> list[pl.Series]:
    """Without punctuation or spaces (Meta), and as written (Google)."""
    return _forms(values, pl.first().str.replace_all(r"[^\p{L}\p{M}]", ""), pl.first())


def _postcode_forms(values: pl.Series) -> list[pl.Series]:
    """Without spaces and ZIP+4; and with the leading zeros that a spreadsheet drops from a US code."""
    code = (
        pl.first()
        .str.replace(_FLOAT, "")
        .str.replace(r"^(\d{5})[- ]?\d{4}$", "$1")
        .str.replace_all(r"[\s-]", "")
    )
    return _forms(values, code, pl.when(code.str.contains(r"^\d{3,4}$")).then(code.str.zfill(5)))


def digested(values: pl.Series) -> pl.Series:
    """SHA-256 of each value that is not one already."""
    plain = ~values.str.contains(_HASH)
    texts = values.filter(plain).cast(pl.Binary).to_list()
    digests = pl.Series(values.name, [sha256(text).digest() for text in texts], pl.Binary).bin.encode("hex")
    return digests if plain.all() else values.clone().scatter(plain.arg_true(), digests)


def _forms(values: pl.Series, *forms: pl.Expr) -> list[pl.Series]:
    """A hash has no other form than itself."""
    is_hash = pl.first().str.contains(_HASH)
    chosen = [pl.when(is_hash).then(pl.first()).otherwise(form.replace("", None)) for form in forms]
    return values.to_frame().select(form.alias(str(at)) for at, form in enumerate(chosen)).get_columns()

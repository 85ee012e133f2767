"""What must not be kept: fields that hold secrets or contact details, and the signatures of links."""

import re

import polars as pl

SECRET_NAME = re.compile(
    r"(?i)token|csrf|nonce|secret|session|cookie|signature$|dtsg|^lsd$|^jazoest$|password|credential"
    r"|authorization|bearer|api_?key|tracking|device_?id|odin_?id|web_?id|^wid$|e_?mail|phone|^ip$|ip_?addr"
)
_SIGNED_LINK = (
    r"(?i)(https?://[^\s?#]+)[?#](?:\S*[&;])?"
    r"(?:[\w-]*(?:token|signature|credential|secret|session_?id|api_?key)|sig|auth|oh|hmac)=\S*"
)


def without_signed_links(text: pl.Expr) -> pl.Expr:
    """Cut the parameters off any link in `text` that carries a token or a signature."""
    return text.str.replace_all(_SIGNED_LINK, "${1}")

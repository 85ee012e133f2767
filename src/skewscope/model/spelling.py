"""When two names of a group or an output are one."""

import unicodedata


def name_key(name: str) -> str:
    """The name in any letter case and width. Punctuation counts, or `<=50K` would be `>50K`."""
    return unicodedata.normalize("NFKC", name).casefold().strip()

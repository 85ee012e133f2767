"""CrowdTangle's exports of what Facebook pages and groups, and Instagram accounts, published."""

from base64 import urlsafe_b64decode

import polars as pl

from skewscope.feed_data.captures.capture import Export


def _derive(rows: pl.DataFrame) -> pl.DataFrame:
    # There is no column for a post's id, and a spreadsheet rounds the page's; the link keeps both.
    link = pl.col("url").str.replace(r"[?#].*", "")
    code = link.str.extract(r"instagram\.com/(?:p|reel|tv)/([A-Za-z0-9_-]{1,11})")
    number = pl.col("url").str.extract(
        r"(?:/(?:posts|permalink|videos|reel)/|[?&](?:story_fbid|fbid|v)=)(\w+)"
    )
    return rows.with_columns(
        post=pl.coalesce(number, code.map_elements(_instagram_id, pl.String), link),
        source=pl.when(code.is_not_null()).then(pl.coalesce("handle", "source")).otherwise("source"),
        source_id=link.str.extract(r"facebook\.com/(?:groups/)?(\d+)/"),
        type=pl.col("type").str.to_lowercase(),
        text=pl.col("text").str.replace_all(":=:", " ", literal=True),  # between a short link and its target
        url=pl.when(~link.str.ends_with(".php")).then(link),
    )


def _instagram_id(code: str) -> str:
    """The code in an Instagram link is the post's id in base 64."""
    return str(int.from_bytes(urlsafe_b64decode(code.rjust(12, "A"))))


EXPORT = Export(
    name="CrowdTangle",
    kind="posts",
    signatures=(
        ("Post Created", "URL", "Page Name"),
        ("Post Created", "URL", "Group Name"),
        ("Post Created", "URL", "User Name"),
        ("Created", "URL", "Followers at Posting"),
        ("Created", "URL", "Likes at Posting"),
    ),
    columns={
        "source": ("Page Name", "Group Name", "Account", "Name", "User Name"),
        "handle": ("User Name",),
        "published_at": ("Post Created", "Created"),
        "type": ("Type",),
        "text": ("Message", "Description"),
        "url": ("URL",),
        "likes": ("Likes",),
        "comments": ("Comments",),
        "shares": ("Shares",),
    },
    derive=_derive,
    notes=(
        "A CrowdTangle export holds what its search matched, which may not be all that a page published.",
    ),
)

"""What people call the columns of feed tables, most telling name first."""

from collections.abc import Collection, Iterable, Mapping

from skewscope.errors import InputError
from skewscope.tables.read import find_column, keys_of
from skewscope.tables.sheet import key
from skewscope.text import listing

Aliases = Mapping[str, str]  # a column's name, to its other names with spaces between them

_SOURCE = "publisher source_name outlet author page page_name channel creator handle screen_name domain"
_VIEWER = (
    "account bot participant volunteer puppet persona viewer_id account_id participant_id agent user user_id"
)
_PUBLISHED = "publication_time published created_at posted_at post_created create_time created_time pub_date"
_LINK = "link permalink post_url href"

_POST: Aliases = {
    "post": "post_id video_id tweet_id item_id article_id story_id uri id",
    "source": _SOURCE,
    "source_id": "page_id author_id channel_id",
    "published_at": f"{_PUBLISHED} publication_date published_date publish_time posted created",
    "shared_by": "reposted_by retweeted_by boosted_by",
    "shared_at": "reposted_at retweeted_at",
    "available_at": "indexed_at",
    "removed_at": "deleted_at",
    "sponsored": "is_ad ad promoted is_sponsored is_promoted nature",
    "type": "post_type media_type",
    "text": "message title headline caption content",
    "url": _LINK,
    "likes": "like_count favorite_count reactions",
    "comments": "comment_count reply_count replies",
    "shares": "share_count retweet_count reposts",
}
IMPRESSION_NAMES: Aliases = {
    "viewer": _VIEWER,
    "feed": "",
    "snapshot": "snapshot_id timeline_id timeline run_id session_id session capture_id scrape_id run",
    "seen_at": "impression_time served_at captured_at collected_at observed_at scraped_at snapshot_time "
    "viewed_at seen timestamp datetime time time_of_day date",
    "position": "rank impression_order pos slot ranking order",
    **_POST,
}
POST_NAMES: Aliases = {
    **_POST,
    "published_at": f"{_POST['published_at']} timestamp datetime time date",
    "counted_at": "",
}
SOURCE_NAMES: Aliases = {
    "source": f"{_SOURCE} name display_name",
    "label": "orientation leaning camp category party group",
    "aliases": "alias other_names",
    "source_id": "page_id author_id channel_id id",
    "handle": "username user_name screen_name",
    "url": "page_url link",
    "viewer": "followed_by",
}
VIEWER_NAMES: Aliases = {
    "viewer": f"{_VIEWER} name",
    "label": "group arm condition treatment profile leaning orientation",
}
LOOKUP_NAMES: Aliases = {
    "url": f"in_url {_LINK} post",
    "source": _SOURCE,
    "target": "end_url final_url resolved_url expanded_url",
}
KNOWN = {*IMPRESSION_NAMES, *POST_NAMES, *SOURCE_NAMES, *VIEWER_NAMES, *LOOKUP_NAMES}


def every_name(aliases: Aliases) -> list[str]:
    return [word for name, others in aliases.items() for word in (name, *others.split())]


def match_columns(columns: list[str], aliases: Aliases, renamed: Mapping[str, list[str]]) -> dict[str, str]:
    """The column that stands for each name. The user's word wins, then the name itself, then its aliases."""
    keys = keys_of(columns)
    found = {name: hit for name in aliases if (hit := find_column(columns, renamed.get(name, ()), keys))}
    for candidates in (lambda name: [name], lambda name: aliases[name].split()):
        for name in aliases:
            free = {word: column for word, column in keys.items() if column not in found.values()}
            if name not in found and (hit := find_column(columns, candidates(name), free)):
                found[name] = hit
    return {name: found[name] for name in aliases if name in found}


def check_renamed(
    renamed: Mapping[str, list[str]], columns: Iterable[str], names: Collection[str] | None = KNOWN
) -> None:
    """Refuse a --column that applies to nothing: a slip of the pen must not leave a guess in its place.

    `names` are those that --column may give a column to, or None for any.
    """
    columns = list(dict.fromkeys(columns))
    present = set(map(key, columns))
    for name, others in renamed.items():
        if names is not None and name not in names:
            raise InputError(f"--column {name}=…: {name} is not one of {listing(sorted(names), len(names))}.")
        if not present & set(map(key, others)):
            step = f"Their columns are {listing(columns, 30)}." if columns else "Leave it out."
            raise InputError(f'--column {name}={others[0]}: no input has a column "{others[0]}". {step}')

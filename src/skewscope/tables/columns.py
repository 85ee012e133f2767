"""What people call the columns of their tables, most telling name first."""

from collections.abc import Collection, Iterable, Mapping

from skewscope.errors import InputError
from skewscope.tables.read import find_column, keys_of
from skewscope.tables.sheet import key
from skewscope.text import listing

Aliases = Mapping[str, tuple[str, ...]]  # each column, with the names that it goes by


def _words(names: str) -> tuple[str, ...]:
    return tuple(names.split())


MOMENT = _words("timestamp datetime time time_of_day date")  # of whatever a table's rows are
VIEWER = _words(
    "viewer account bot participant volunteer puppet persona viewer_id account_id participant_id agent "
    "user user_id"
)
ACTOR = _words("actor actor_id user user_id")
SOURCE = _words(
    "source publisher source_name outlet author page page_name channel channel_name creator handle "
    "screen_name domain"
)
SOURCE_ID = _words("source_id page_id author_id channel_id")
POST = _words("post post_id video_id tweet_id item_id article_id story_id uri id")
PUBLISHED_AT = _words(
    "published_at publication_time published created_at posted_at post_created create_time created_time "
    "pub_date publication_date published_date publish_time posted created"
)
SEEN_AT = _words(
    "seen_at impression_time served_at captured_at collected_at observed_at scraped_at snapshot_time "
    "snapshot_at viewed_at seen"
)
SEEN_AT += MOMENT
TEXT = _words("text message title headline caption content body full_text video_title description desc")
LINK = _words("url link permalink post_url video_url href")

_POST: Aliases = {
    "post": POST,
    "source": SOURCE,
    "source_id": SOURCE_ID,
    "published_at": PUBLISHED_AT,
    "shared_by": _words("reposted_by retweeted_by boosted_by"),
    "shared_at": _words("reposted_at retweeted_at"),
    "available_at": _words("indexed_at"),
    "removed_at": _words("deleted_at"),
    "sponsored": _words("is_ad ad promoted is_sponsored is_promoted nature"),
    "type": _words("post_type media_type"),
    "text": TEXT,
    "url": LINK,
    "likes": _words("like_count favorite_count reactions"),
    "comments": _words("comment_count reply_count replies"),
    "shares": _words("share_count retweet_count reposts"),
}
IMPRESSION_NAMES: Aliases = {
    "viewer": VIEWER,
    "feed": (),
    "snapshot": _words("snapshot_id timeline_id timeline run_id session_id session capture_id scrape_id run"),
    "seen_at": SEEN_AT,
    "position": _words("rank impression_order pos slot ranking order search_result_rank result_rank"),
    "pinned": _words("is_pinned sticky stickied"),
    **_POST,
}
POST_NAMES: Aliases = {**_POST, "published_at": PUBLISHED_AT + MOMENT, "counted_at": ()}
SOURCE_NAMES: Aliases = {
    "source": (*SOURCE, "name", "display_name"),
    "label": _words("orientation leaning camp category party group"),
    "aliases": _words("alias other_names"),
    "source_id": (*SOURCE_ID, "id"),
    "handle": _words("username user_name screen_name"),
    "url": _words("page_url link"),
    "viewer": _words("followed_by"),
    "followed_from": _words("follows_from followed_since followed_at from since"),
    "followed_until": _words("follows_until unfollowed_at until"),
}
VIEWER_NAMES: Aliases = {
    "viewer": (*VIEWER, "name"),
    "label": _words("group arm condition treatment profile leaning orientation"),
}
LOOKUP_NAMES: Aliases = {
    "url": ("in_url", *LINK, "post"),
    "source": SOURCE,
    "target": _words("end_url final_url resolved_url expanded_url"),
}
ROLES = {
    "impressions": IMPRESSION_NAMES,
    "posts": POST_NAMES,
    "sources": SOURCE_NAMES,
    "viewers": VIEWER_NAMES,
    "lookup": LOOKUP_NAMES,
}
DAY_NAMES = _words("day run# run_number wave round run")  # what numbers the days, where there is no clock
CARRIED = ("weight", "day")  # --column may name these too, which any table may have as they are
KNOWN = {*CARRIED, *(name for names in ROLES.values() for name in names)}
NOT_USED = "none"  # --column position=none leaves a column that would be guessed alone


def every_name(aliases: Aliases) -> list[str]:
    return [word for name, others in aliases.items() for word in (name, *others)]


def match_columns(columns: list[str], aliases: Aliases, renamed: Mapping[str, list[str]]) -> dict[str, str]:
    """The column that stands for each name. The user's word wins, then the name itself, then its aliases."""
    keys = keys_of(columns)
    found = {name: hit for name in aliases if (hit := find_column(columns, renamed.get(name, ()), keys))}
    unwanted = {name for name, others in renamed.items() if NOT_USED in others}
    aliases = {name: others for name, others in aliases.items() if name in found or name not in unwanted}
    for candidates in (lambda name: [name], lambda name: aliases[name]):
        for name in aliases:
            taken = {column for other, column in found.items() if other != "snapshot" or other not in renamed}
            free = {word: column for word, column in keys.items() if column not in taken}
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
        if not present & set(map(key, others)) and NOT_USED not in others:
            step = f"Their columns are {listing(columns, 30)}." if columns else "Leave it out."
            raise InputError(f'--column {name}={others[0]}: no input has a column "{others[0]}". {step}')

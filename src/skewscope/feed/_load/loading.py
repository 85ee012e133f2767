from skewscope.feed import _load
from skewscope.feed._load import Feed  # noqa: F401
from skewscope.feed._options import FeedOptions


def load_feed(impressions, arguments, *, keep=(), extra=()):
    options = {
        name: arguments[name] for name in (*FeedOptions.__annotations__, "executor") if name in arguments
    }
    return _load.load_feed(impressions, optional=[*keep, *extra], **options)

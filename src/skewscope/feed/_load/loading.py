from skewscope.feed import _load
from skewscope.feed._load import Feed
from skewscope.feed._options import FeedOptions


def load_feed(impressions, arguments, *, keep=(), extra=()):
    options = {
        name: arguments[name] for name in (*FeedOptions.__annotations__, "executor") if name in arguments
    }
    return _ByViewer(**vars(_load.load_feed(impressions, optional=[*keep, *extra], **options)))


class _ByViewer(Feed):
    def each_batch(self, work, executor=None):
        return (
            super().each_batch(lambda batch: work(iter(batch)), executor)
            if executor is None
            else super().each_batch(work, executor)
        )

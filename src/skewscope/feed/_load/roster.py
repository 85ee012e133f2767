from skewscope.feed._load import UNKNOWN, Sources, Viewer  # noqa: F401

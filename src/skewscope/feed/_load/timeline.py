from skewscope.feed._load import UNDATED, highest  # noqa: F401
from skewscope.feed._load import Impressions as Timeline  # noqa: F401

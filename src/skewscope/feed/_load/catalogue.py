from skewscope.feed._load.posts import Posts as Catalogue  # noqa: F401

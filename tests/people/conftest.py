from tests.ads.conftest import census, crowd, data

__all__ = ["census", "crowd", "data"]

from skewscope.feed._exposure import count_top, fifo_model

__all__ = ["count_top", "fifo_model"]

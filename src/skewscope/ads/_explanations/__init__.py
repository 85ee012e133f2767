"""The answers to "Why am I seeing this ad?", and the study of explanations that `profile`, `design` and `me` share."""

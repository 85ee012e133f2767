"""Whom ads reached once the platform had delivered them."""

"""Tensor programs and their plans."""

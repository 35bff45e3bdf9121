"""Choosing the cheapest way to write a normal form."""

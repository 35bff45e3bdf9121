"""Oracles, random cases and drivers that tests share. No test file imports another."""

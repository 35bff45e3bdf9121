"""Choosing layouts and kernels for a tensor program. docs/architecture.md follows one plan through here."""

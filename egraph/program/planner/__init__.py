"""Choosing layouts and kernels for a program. docs/architecture.md follows one plan through here."""

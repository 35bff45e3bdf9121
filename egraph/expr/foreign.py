"""Telling other libraries' values, without importing them: a library that is not loaded has none."""

import sys


def is_instance(value: object, library: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def is_sympy(value: object) -> bool:
    return is_instance(value, "sympy", "Basic")


def is_torch_symbolic(value: object) -> bool:
    return is_instance(value, "torch", "SymInt") or is_instance(value, "torch", "SymBool")


def is_symbolic(value: object) -> bool:
    return is_sympy(value) or is_torch_symbolic(value)

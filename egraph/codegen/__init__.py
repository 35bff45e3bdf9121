"""Expressions as source code in Python, NumPy, C and Triton."""

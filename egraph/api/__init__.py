"""Public functions that take several kinds of value. They convert text, SymPy and arrays, once."""

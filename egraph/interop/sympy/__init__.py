"""SymPy expressions as the arguments and answers of questions. Import it late, for it imports SymPy."""

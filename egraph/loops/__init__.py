"""Loop nests, and splitting their loops so that divisions vanish."""

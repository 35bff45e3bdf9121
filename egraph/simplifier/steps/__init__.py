"""Why a result equals its input: what a question notes as it goes, and the steps made of that afterwards."""

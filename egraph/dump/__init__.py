"""The e-graph that users see: values in the vocabulary of `rules/vocabulary.egg`, and its JSON.

Values are written into a `Script` of egglog commands, `Findings` adds what the arithmetic engine knows of
them, and `saturated` runs the script and the layout rules and gives the dump.
"""

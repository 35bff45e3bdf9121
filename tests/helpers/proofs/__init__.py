"""A prover for egglog rules, which works from their text. docs/soundness.md says what it establishes."""

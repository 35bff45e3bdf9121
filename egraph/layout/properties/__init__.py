"""The properties of layouts and index maps. docs/reference/verdicts.md says what each one means."""

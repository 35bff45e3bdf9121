"""The properties of layouts and index maps. docs/properties.md says what each one means."""

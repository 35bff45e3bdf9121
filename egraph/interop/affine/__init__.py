"""MLIR's affine maps and XLA's indexing maps, in and out."""

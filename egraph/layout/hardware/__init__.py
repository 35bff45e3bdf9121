"""Layouts that hardware and kernel libraries prescribe. `restride.hardware` exports them."""

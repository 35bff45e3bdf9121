"""Layouts, index maps, their views, and the questions that they answer."""

"""What is true, as egglog text: one `.egg` file per topic."""

import os

__all__ = ["source"]


def topics() -> list[str]:
    names = os.listdir(os.path.dirname(__file__))
    return sorted(name.removesuffix(".egg") for name in names if name.endswith(".egg"))


def source(topic: str) -> str:
    """The text of `<topic>.egg`."""
    with open(os.path.join(os.path.dirname(__file__), f"{topic}.egg"), encoding="utf-8") as file:
        return file.read()

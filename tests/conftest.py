"""Fixtures. Plain functions that tests share are in helpers/."""

import random

import pytest


@pytest.fixture
def rng(request):
    """Random numbers that are the same in every run, and differ between tests."""
    return random.Random(request.node.name)

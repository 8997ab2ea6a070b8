"""A cache that an earlier release wrote must still be found and read."""

import sqlite3
from contextlib import closing

import pytest

from cxr_tasks.files import cache
from support.paths import FORMATS


def never(*_):
    pytest.fail("a stored value was computed again")


def test_format_1_is_still_read(home):
    (home / "cache").mkdir(parents=True)
    with closing(sqlite3.connect(home / "cache" / "scorers-1.sqlite")) as database:
        database.executescript((FORMATS / "cache-1.sql").read_text())
    assert cache.cached("porter.1", ["effusions"], never) == {"effusions": "effus"}
    assert cache.cached_bytes("vectors.1", ["肺 \ud800"], never) == {"肺 \ud800": b"\0\0\x80?"}
    cache.once("weights fit", never)

import sqlite3
import stat
from contextlib import closing
from unittest.mock import Mock

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe._base.cache import Cache, Schema
from swarmscribe._base.failures import BusyError

from ..strategies import fewer
from ..support import scratch

SCHEMA = Schema(3, ("CREATE TABLE IF NOT EXISTS numbers (n INTEGER)",))


def add(connection):
    """Add a row, and return how many there are."""
    connection.execute("INSERT INTO numbers VALUES (1)")
    return connection.execute("SELECT count(*) FROM numbers").fetchone()[0]


def cache_at(path, schema=SCHEMA, **options):
    return Cache(path, schema, patience=0.01, **options)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new" / "cache.sqlite"


@fewer(2)
@given(st.lists(st.tuples(st.integers(1, 3), st.booleans()), min_size=1, max_size=6))
@example([(3, False), (3, True), (3, False), (4, False)])
def test_a_private_file_keeps_its_rows_unless_it_has_another_version(uses):
    with scratch() as folder:
        path, stored, rows = folder / "new/cache", 0, 0
        for version, is_unmarked in uses:
            rows = rows + 1 if stored in (0, version) else 1
            cache, stored = cache_at(path, SCHEMA._replace(version=version)), version
            assert (cache.use(add), stat.S_IMODE(path.stat().st_mode)) == (rows, 0o600)
            if is_unmarked:  # Earlier releases left some files without a version.
                cache.use(lambda connection: connection.execute("PRAGMA user_version = 0"))
                stored = 0


def test_a_locked_file_is_left_as_it_is_while_memory_serves(path):
    reasons = []
    cache = cache_at(path, before_fallback=reasons.append)
    cache.use(add)
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert [cache.use(add) for _ in range(3)] == [1, 2, 3]
    assert [type(reason) for reason in reasons] == [BusyError]
    assert cache_at(path).use(add) == 2


def test_an_error_that_only_mentions_a_lock_is_not_taken_for_one(tmp_path):
    (tmp_path / "locked").touch()
    reasons = []
    assert cache_at(tmp_path / "locked/cache", before_fallback=reasons.append).use(add) == 1
    assert [type(reason) for reason in reasons] == [NotADirectoryError]


@fewer(2)
@given(st.lists(st.sampled_from([None, KeyError, ValueError, OSError]), max_size=5), st.booleans())
@example([KeyError, None], False)
def test_a_job_that_fails_everywhere_empties_the_file_and_the_next_job_uses_it(jobs, keep_open):
    with scratch() as folder:
        cache, rows = cache_at(folder / "cache", keep_open=keep_open), 0
        for failure in jobs:
            if failure:
                with pytest.raises(failure):
                    cache.use(Mock(side_effect=failure))
            rows = 1 if failure else rows + 1
            assert cache.use(add) == rows
        assert cache_at(folder / "cache").use(add) == rows + 1


def test_a_forked_child_neither_uses_nor_closes_the_connection_of_its_parent(path, monkeypatch):
    cache = cache_at(path, keep_open=True)
    parents = cache.use(lambda connection: connection)
    assert cache.use(lambda connection: connection) is parents
    with closing(parents), monkeypatch.context() as patch:
        patch.setattr("os.getpid", lambda: -1)
        assert cache.use(lambda connection: connection) is not parents
        assert add(parents) == 1
        cache.discard()


@given(st.integers(0, 8192), st.binary(max_size=200), st.booleans())
def test_a_file_that_is_cut_short_anywhere_is_mended(length, junk, keep_open):
    with scratch() as folder:
        cache_at(path := folder / "cache").use(add)
        path.write_bytes(path.read_bytes()[:length] + junk)
        count = cache_at(path, keep_open=keep_open).use(add)
        assert cache_at(path).use(add) == count + 1

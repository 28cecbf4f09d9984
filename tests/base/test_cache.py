import sqlite3
import stat
from contextlib import closing

import pytest
from hypothesis import given, strategies as st

from swarmscribe._base.cache import Cache, Schema
from swarmscribe._base.failures import BusyError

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


def test_the_file_is_private_and_lasts_until_the_version_changes(path):
    assert [cache_at(path).use(add) for _ in range(2)] == [1, 2]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert cache_at(path, SCHEMA._replace(version=4)).use(add) == 1


def test_a_file_without_a_version_keeps_its_rows(path):
    cache_at(path).use(lambda c: (add(c), c.execute("PRAGMA user_version = 0")))
    assert cache_at(path).use(add) == 2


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


def test_a_job_that_fails_everywhere_does_not_leave_the_cache_in_memory(path):
    cache = cache_at(path)
    with pytest.raises(KeyError):
        cache.use(lambda connection: {}["missing"])
    assert (cache.use(add), cache_at(path).use(add)) == (1, 2)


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

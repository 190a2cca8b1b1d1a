"""Connections, transactions and the clock.

What differs between SQLite and PostgreSQL is here, and in `bulk`, `tallies` and `backup`.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pysqlite3
import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from photomill.domain.errors import Outage
from photomill.domain.limits import Limits

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql

_GUARD = 0x70686F746F
_BATCH_LOCKS = 0x626174


class _OnPostgresql(FunctionElement[Any]):
    """Its argument there, and NULL on SQLite."""

    inherit_cache = True


@compiles(_OnPostgresql)
def _spelt(element: _OnPostgresql, compiler: SQLCompiler, **options: Any) -> str:
    return "NULL" if compiler.dialect.name == "sqlite" else compiler.process(element.clauses, **options)


NOW = sa.func.coalesce(
    sa.bindparam("now", type_=sa.Double),
    _OnPostgresql(sa.literal_column("date_part('epoch', statement_timestamp())")),
)
"""The database's time within a statement, which takes `Ledger.clock()` among its parameters."""


def batch_lock(key: sa.ColumnElement[int], exclusive: bool) -> sa.ColumnElement[Any]:
    """Selecting this takes it. Unlike a row's lock it is granted in turn, so workers cannot starve a cancel."""
    take = sa.func.pg_advisory_xact_lock if exclusive else sa.func.pg_advisory_xact_lock_shared
    return _OnPostgresql(take(sa.literal_column(str(_BATCH_LOCKS)), sa.cast(key, sa.Integer)))


_CLOCK = sa.select(NOW)
_LOCK_BATCH = {exclusive: sa.select(batch_lock(sa.bindparam("batch"), exclusive)) for exclusive in (False, True)}


class Ledger:
    def __init__(self, url: sa.URL, limits: Limits, clock: Callable[[], float] | None = None) -> None:
        self.limits = limits
        self._out_at = float("-inf")
        self._open = threading.local()
        self.embedded = url.get_backend_name() == "sqlite"
        if self.embedded:
            # pysqlite3 brings its own SQLite. Up to 3.51.2, two connections can corrupt a WAL database.
            self.engine = sa.create_engine(url, module=pysqlite3, connect_args={"timeout": 30}, max_overflow=-1)
            sa.event.listen(self.engine, "connect", _configure_sqlite)
        else:
            self.engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg"),
                connect_args={"connect_timeout": 10, "tcp_user_timeout": 30_000},
                pool_size=10,
            )
            sa.event.listen(self.engine, "connect", self._configure_postgresql)
        # SQLite makes a waiting writer sleep and poll, so threads queue here instead.
        self._turn = threading.Lock() if self.embedded else nullcontext()
        # An embedded database's clock is this machine's.
        self._clock = clock or (time.time if self.embedded else None)
        self._stopwatch = clock or time.monotonic

    @classmethod
    def in_file(cls, path: Path, limits: Limits) -> Self:
        return cls(sa.URL.create("sqlite", database=str(path)), limits)

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, which everything that this thread does with the ledger meanwhile is a part of.

        SQLite has one writer at a time; PostgreSQL locks the rows selected FOR UPDATE.
        """
        if outer := getattr(self._open, "connection", None):
            yield outer
            return
        with self._turn, self._transaction("BEGIN IMMEDIATE" if self.embedded else None) as connection:
            self._open.connection = connection
            try:
                yield connection
            finally:
                self._open.connection = None

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One snapshot."""
        start = "BEGIN" if self.embedded else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
        outer = getattr(self._open, "connection", None)
        with nullcontext(outer) if outer else self._transaction(start) as connection:
            yield connection

    def guard(self, connection: sa.Connection, exclusive: bool) -> None:
        """Take this before any batch's lock. Decisions and sweeps, which reach across batches, take it exclusively.

        Whatever records a result shares it, so a result is recorded wholly before or wholly after them.
        """
        if not self.embedded:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock{'' if exclusive else '_shared'}({_GUARD})")

    def lock_batch(self, connection: sa.Connection, batch: int, exclusive: bool) -> None:
        if not self.embedded:
            connection.execute(_LOCK_BATCH[exclusive], {"batch": batch})

    def upsert(self, table: sa.Table) -> "sqlite.Insert | postgresql.Insert":
        """An INSERT that takes an ON CONFLICT clause."""
        if self.embedded:
            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)

    def now(self, connection: sa.Connection) -> float:
        return self._clock() if self._clock else float(connection.execute(_CLOCK, self.clock()).scalar_one())

    def clock(self) -> dict[str, float | None]:
        return {"now": self._clock() if self._clock else None}

    def was_out_within(self, seconds: float) -> bool:
        """As far as this process saw."""
        return self._stopwatch() - self._out_at < seconds

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _transaction(self, start: str | None) -> Iterator[sa.Connection]:
        try:
            with self.engine.begin() as connection:
                if start:
                    connection.exec_driver_sql(start)
                yield connection
        except sa.exc.TimeoutError as error:
            raise Outage("the database is not working: all connections are busy") from error
        except sa.exc.DBAPIError as error:
            if isinstance(error, sa.exc.OperationalError) or error.connection_invalidated:
                self._out_at = self._stopwatch()
                raise Outage(f"the database is not working: {error.orig}") from error
            raise

    def _configure_postgresql(self, connection: Any, _record: object) -> None:
        # A process that is frozen inside a transaction must not keep a batch locked for longer than its lease.
        connection.execute(f"SET idle_in_transaction_session_timeout = {round(self.limits.lease_seconds * 1000)}")
        connection.commit()


def _configure_sqlite(connection: Any, _record: object) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")

"""Brings a ledger to the schema that this version knows."""

from pathlib import Path

import sqlalchemy as sa

from photomill.domain.errors import UsageError
from photomill.ledger.database import Ledger
from photomill.ledger.schema import REVISION, metadata

_version = sa.Table(
    "alembic_version",
    sa.MetaData(),
    sa.Column("version_num", sa.String(32), nullable=False),
    sa.PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


def migrate(ledger: Ledger) -> None:
    """A new ledger is made straight from the schema, because importing Alembic takes longer than a small run."""
    with ledger.reading() as connection:
        if _known_revision(connection) == REVISION:
            return
    with ledger.writing() as connection:
        if _known_revision(connection) is None:
            metadata.create_all(connection, checkfirst=False)
            _version.create(connection)
            connection.execute(_version.insert().values(version_num=REVISION))
        else:
            run_migrations(connection)


def require_current(ledger: Ledger) -> None:
    """A shared database is migrated by its operator, and not by whichever process happens to start first."""
    with ledger.reading() as connection:
        if _known_revision(connection) != REVISION:
            raise UsageError("the database's schema is not up to date. Run `photomill migrate` first")


def run_migrations(connection: sa.Connection) -> None:
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(settings, "head")


def _known_revision(connection: sa.Connection) -> str | None:
    """Revisions are numbers of four digits, so a later one also sorts later."""
    if not sa.inspect(connection).has_table(_version.name):
        return None
    if (found := str(connection.scalar(sa.select(_version)))) > REVISION:
        raise UsageError("a newer photomill wrote this ledger. Upgrade photomill to open it")
    return found

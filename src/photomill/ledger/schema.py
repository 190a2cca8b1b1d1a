"""The tables as they are today. A test proves that the migrations arrive at the same."""

from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from photomill.domain.shapes import Decision, Error, Original, Shape
from photomill.domain.states import BatchState, Counts, CutoutCheck, Moderation, PhotoState
from photomill.domain.work import Made, Source

REVISION = "0001"

# SQLite numbers rows by itself only under the exact name INTEGER, which has 64 bits there.
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Time = sa.Double
"""Seconds since 1970, so that both databases do arithmetic on it alike."""


class Packed(sa.TypeDecorator[Shape]):
    """A shape that no query looks inside, kept as JSON text."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, shape: type[Shape]) -> None:
        super().__init__()
        self.shape = shape

    @staticmethod
    def pack(value: Shape | None) -> str | None:
        return None if value is None else value.model_dump_json(exclude_defaults=True)

    def process_bind_param(self, value: Shape | None, dialect: sa.Dialect) -> str | None:
        return self.pack(value)

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Shape | None:
        return None if value is None else self.shape.model_validate_json(value)


def _choice(name: str, states: type[StrEnum], nullable: bool = False) -> sa.Column[Any]:
    kind = sa.Enum(
        states,
        name=f"known_{states.__name__.lower()}",
        native_enum=False,
        create_constraint=True,
        length=16,
        values_callable=lambda members: [member.value for member in members],
    )
    return sa.Column(name, kind, nullable=nullable)


# SQLite uses a partial index only for a query that repeats its condition without parameters.
AWAITS_REVIEW = sa.text(
    "state = 'succeeded' AND moderation <> 'rejected' AND (moderation = 'pending' OR cutout_check = 'pending')"
)

metadata = sa.MetaData()


@sa.event.listens_for(metadata, "before_create")
def _same_partial_indexes(_metadata: sa.MetaData, connection: sa.Connection, **_: object) -> None:
    """Writing `postgresql_where` beside each `sqlite_where` would make every run import that dialect."""
    for table in metadata.tables.values():
        for index in table.indexes:
            index.dialect_options[connection.dialect.name]["where"] = index.dialect_options["sqlite"]["where"]


batches = sa.Table(
    "batches",
    metadata,
    sa.Column("key", Serial, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("workspace", sa.Text, nullable=False),
    sa.Column("workload", sa.Text, nullable=False),
    sa.Column("recipe", sa.Text, nullable=False),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("stands_for", sa.Text, nullable=False),
    sa.Column("manifest", sa.Text),
    sa.Column("moderated", sa.Boolean, nullable=False),
    sa.Column("all_or_nothing", sa.Boolean, nullable=False),
    sa.Column("extras", sa.Text, nullable=False),
    sa.Column("webhook_url", sa.Text),
    sa.Column("retry_of", sa.Text),
    _choice("state", BatchState),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("turn", sa.BigInteger, nullable=False),
    sa.Column("carried", sa.Integer, nullable=False),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("updated_at", Time, nullable=False),
    sa.Column("started_at", Time),
    sa.Column("finished_at", Time),
    sa.Column("cancel_requested_at", Time),
    sa.Column("cancel_acknowledged_at", Time),
    *(sa.Column(name, sa.Integer, nullable=False) for name in Counts._fields),
    sa.CheckConstraint("queued + running + succeeded + failed + cancelled = total", name="counts_add_up"),
    sa.CheckConstraint("queued >= 0 AND running >= 0", name="counts_not_negative"),
    sa.CheckConstraint(
        "(finished_at IS NOT NULL) = (state IN ('succeeded', 'failed', 'cancelled'))", name="batch_finished"
    ),
    sa.CheckConstraint("finished_at IS NULL OR queued + running = 0", name="nothing_stranded"),
    # No index holds a column that changes with every claim, so PostgreSQL updates the row in place.
    sa.Index("batches_by_state", "state"),
    sa.Index("batches_by_workspace", "workspace", "created_at"),
    sqlite_autoincrement=True,
)

photos = sa.Table(
    "photos",
    metadata,
    sa.Column("key", Serial, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("batch", Serial, sa.ForeignKey("batches.key"), nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("reference", sa.Text),
    sa.Column("source", Packed(Source)),
    sa.Column("origin", sa.Text),
    sa.Column("target", sa.Text),
    _choice("state", PhotoState),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("fence", sa.Integer, nullable=False),
    sa.Column("suspect", sa.Boolean, nullable=False),
    sa.Column("worker", sa.Text),
    sa.Column("eligible_at", Time),
    sa.Column("lease_expires_at", Time),
    sa.Column("queued_at", Time, nullable=False),
    sa.Column("started_at", Time),
    sa.Column("finished_at", Time),
    sa.Column("error", Packed(Error)),
    sa.Column("original", Packed(Original)),
    sa.Column("sha256", sa.Text),
    sa.Column("operation_id", sa.Text),
    sa.Column("made", Packed(Made)),
    sa.Column("doubtful", sa.Boolean, nullable=False),
    _choice("moderation", Moderation),
    sa.Column("decision", Packed(Decision)),
    _choice("cutout_check", CutoutCheck, nullable=True),
    sa.Column("published_at", Time),
    sa.UniqueConstraint("batch", "position", name="one_photo_per_position"),
    sa.CheckConstraint("(lease_expires_at IS NOT NULL) = (state = 'running')", name="leased_while_running"),
    sa.CheckConstraint("(worker IS NOT NULL) = (state = 'running')", name="held_while_running"),
    sa.CheckConstraint("(finished_at IS NULL) = (state IN ('queued', 'running'))", name="photo_finished"),
    sa.CheckConstraint("(made IS NOT NULL) = (state = 'succeeded')", name="made_when_succeeded"),
    sa.CheckConstraint("(error IS NOT NULL) = (state = 'failed')", name="error_when_failed"),
    sa.CheckConstraint("eligible_at IS NULL OR source IS NOT NULL", name="eligible_with_source"),
    sa.CheckConstraint("published_at IS NULL OR (state = 'succeeded' AND moderation <> 'pending')", name="gated"),
    sa.CheckConstraint("attempts >= 0", name="attempts_not_negative"),
    sa.Index("photos_by_original", "sha256", sqlite_where=sa.text("sha256 IS NOT NULL")),
    sa.Index("photos_by_target", "target", sqlite_where=sa.text("target IS NOT NULL")),
    sa.Index("photos_by_turn", "batch", "state", "eligible_at", "position"),
    sa.Index("photos_by_review", "batch", "finished_at", sqlite_where=AWAITS_REVIEW),
    sqlite_autoincrement=True,
)

# Events are written under the lock of their batch's row, so a foreign key would only double their cost.
events = sa.Table(
    "events",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("batch", Serial, nullable=False),
    sa.Column("photo", Serial),
    sa.Column("at", Time, nullable=False),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("by", sa.Text),
    sa.Column("detail", sa.Text),
    sa.Index("events_by_batch", "batch", "id"),
    sqlite_autoincrement=True,
)

# What the events add up to. It outlives them. A histogram has one row for each bucket, whose bound is the label.
tallies = sa.Table(
    "tallies",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("workload", sa.Text, primary_key=True),
    sa.Column("label", sa.Text, primary_key=True),
    sa.Column("number", sa.BigInteger, nullable=False),
    sa.Column("total", sa.Double, nullable=False),
    sa.Column("latest", Time, nullable=False),
)

# One row: the last event that is in the tallies, and when this ledger was first served.
bookmark = sa.Table(
    "bookmark",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("event", sa.BigInteger, nullable=False),
    sa.Column("created_at", Time, nullable=False),
    sa.CheckConstraint("id = 1", name="one_bookmark"),
)

stalls = sa.Table(
    "stalls",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("workload", sa.Text, nullable=False),
    sa.Column("batch_id", sa.Text, nullable=False),
    sa.Column("signal", sa.Text, nullable=False),
    sa.Column("cause", sa.Text, nullable=False),
    sa.Column("message", sa.Text, nullable=False),
    sa.Column("stall_age", sa.Double, nullable=False),
    sa.Column("stall_window", sa.Double, nullable=False),
    sa.Column("began_at", Time, nullable=False),
    sa.Column("ended_at", Time),
    sa.Column("note", sa.Text),
    sa.Index("one_open_stall_per_class", "workload", unique=True, sqlite_where=sa.text("ended_at IS NULL")),
)

# Which batch uses which stored object. Erasing a batch leaves its rows here, orphaned, for the sweep.
objects = sa.Table(
    "objects",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("batch", Serial),
    sa.Column("orphaned_at", Time),
    sa.CheckConstraint("(batch IS NULL) = (orphaned_at IS NOT NULL)", name="used_or_orphaned"),
    sa.Index("objects_by_key", "key"),
    sa.Index("objects_by_batch", "batch"),
    sa.Index("orphans", "id", sqlite_where=sa.text("batch IS NULL")),
)

# Every content that a run has put at a path of its output folder. It outlives the batches that did so.
placements = sa.Table(
    "placements",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("slot", sa.Text, nullable=False),
    sa.Column("path", sa.Text, nullable=False),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("target", sa.Text, nullable=False),
    sa.Column("origin", sa.Text, nullable=False),
    sa.Column("original", sa.Text, nullable=False),
    sa.Index("placements_by_slot", "slot"),
)

# Every decision on a picture. A machine has one row for each policy; a person's rows have no policy.
decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("workspace", sa.Text, nullable=False),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("extras", sa.Text, nullable=False),
    sa.Column("policy", sa.Text),
    sa.Column("decision", Packed(Decision), nullable=False),
    sa.UniqueConstraint("workspace", "sha256", "extras", "policy", name="a_machine_decides_once"),
)

# What each original looks like, and whether its likenesses go to a person.
pictures = sa.Table(
    "pictures",
    metadata,
    sa.Column("workspace", sa.Text, primary_key=True),
    sa.Column("sha256", sa.Text, primary_key=True),
    sa.Column("looks", sa.Text, nullable=False),
    sa.Column("blocked", sa.Boolean, nullable=False),
    sa.Index("pictures_by_block", "workspace", "blocked"),
)

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("sha256", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("workspace", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("scopes", sa.Text, nullable=False),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("revoked_at", Time),
)

# What a workspace signs its URLs and webhooks with. The newest signs URLs; all of them verify, and sign webhooks.
secrets = sa.Table(
    "secrets",
    metadata,
    sa.Column("number", Serial, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("workspace", sa.Text, nullable=False),
    sa.Column("purpose", sa.Text, nullable=False),
    sa.Column("secret", sa.Text, nullable=False),
    sa.Column("created_at", Time, nullable=False),
    sa.Index("secrets_by_workspace", "workspace", "purpose"),
)

# The first answer to each command that had an idempotency key.
answers = sa.Table(
    "answers",
    metadata,
    sa.Column("workspace", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("request", sa.Text, nullable=False),
    sa.Column("body", sa.Text),
    sa.Column("batch", Serial),
    sa.Column("created_at", Time, nullable=False),
    sa.Index("answers_by_age", "created_at"),
)

# Webhooks to send, of a batch or of a stall. `due_at` is null once one was delivered or given up.
webhooks = sa.Table(
    "webhooks",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("batch", Serial, sa.ForeignKey("batches.key")),
    sa.Column("stall", Serial, sa.ForeignKey("stalls.id")),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("workspace", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("due_at", Time),
    sa.CheckConstraint("(batch IS NULL) <> (stall IS NULL)", name="of_a_batch_or_a_stall"),
    sa.Index("webhooks_by_due", "due_at"),
    sa.Index("webhooks_by_batch", "batch"),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("workloads", sa.Text, nullable=False),
    sa.Column("processes", sa.Integer, nullable=False),
    sa.Column("draining", sa.Boolean, nullable=False),
    sa.Column("outage", sa.Text),
    sa.Column("unready", sa.Text, nullable=False),
    sa.Column("seen_at", Time, nullable=False),
)

# The console's sessions and its one-time sign-in links. Each acts as its key, and only its hash is kept.
sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("sha256", sa.Text, primary_key=True),
    sa.Column("key_id", sa.Text, sa.ForeignKey("keys.id"), nullable=False),
    sa.Column("one_time", sa.Boolean, nullable=False),
    sa.Column("expires_at", Time, nullable=False),
)

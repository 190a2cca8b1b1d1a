"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "answers",
        sa.Column("workspace", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("request", sa.Text, nullable=False),
        sa.Column("body", sa.Text),
        sa.Column("batch", _SERIAL),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("workspace", "key"),
    )
    op.create_index("answers_by_age", "answers", ["created_at"])
    op.create_table(
        "batches",
        sa.Column("key", _SERIAL, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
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
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("turn", sa.BigInteger, nullable=False),
        sa.Column("carried", sa.Integer, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
        sa.Column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
        sa.Column("cancel_requested_at", sa.Double),
        sa.Column("cancel_acknowledged_at", sa.Double),
        sa.Column("total", sa.Integer, nullable=False),
        sa.Column("queued", sa.Integer, nullable=False),
        sa.Column("running", sa.Integer, nullable=False),
        sa.Column("succeeded", sa.Integer, nullable=False),
        sa.Column("failed", sa.Integer, nullable=False),
        sa.Column("cancelled", sa.Integer, nullable=False),
        sa.Column("awaiting_upload", sa.Integer, nullable=False),
        sa.Column("awaiting_review", sa.Integer, nullable=False),
        sa.Column("rejected", sa.Integer, nullable=False),
        sa.Column("published", sa.Integer, nullable=False),
        sa.CheckConstraint(
            "(finished_at IS NOT NULL) = (state IN ('succeeded', 'failed', 'cancelled'))", name="batch_finished"
        ),
        sa.CheckConstraint(
            "state IN ('queued', 'running', 'cancelling', 'succeeded', 'failed', 'cancelled')", name="known_batchstate"
        ),
        sa.CheckConstraint("finished_at IS NULL OR queued + running = 0", name="nothing_stranded"),
        sa.CheckConstraint("queued + running + succeeded + failed + cancelled = total", name="counts_add_up"),
        sa.CheckConstraint("queued >= 0 AND running >= 0", name="counts_not_negative"),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("batches_by_state", "batches", ["state"])
    op.create_index("batches_by_workspace", "batches", ["workspace", "created_at"])
    op.create_table(
        "bookmark",
        sa.Column("id", sa.Integer, autoincrement=False, nullable=False),
        sa.Column("event", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.CheckConstraint("id = 1", name="one_bookmark"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "decisions",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("workspace", sa.Text, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("extras", sa.Text, nullable=False),
        sa.Column("policy", sa.Text),
        sa.Column("decision", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("workspace", "sha256", "extras", "policy", name="a_machine_decides_once"),
    )
    op.create_table(
        "events",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("batch", _SERIAL, nullable=False),
        sa.Column("photo", _SERIAL),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("by", sa.Text),
        sa.Column("detail", sa.Text),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("events_by_batch", "events", ["batch", "id"])
    op.create_table(
        "keys",
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("workspace", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("scopes", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("revoked_at", sa.Double),
        sa.PrimaryKeyConstraint("sha256"),
        sa.UniqueConstraint("id"),
    )
    op.create_table(
        "objects",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("batch", _SERIAL),
        sa.Column("orphaned_at", sa.Double),
        sa.CheckConstraint("(batch IS NULL) = (orphaned_at IS NOT NULL)", name="used_or_orphaned"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("objects_by_batch", "objects", ["batch"])
    op.create_index("objects_by_key", "objects", ["key"])
    op.create_index(
        "orphans", "objects", ["id"], sqlite_where=sa.text("batch IS NULL"), postgresql_where=sa.text("batch IS NULL")
    )
    op.create_table(
        "pictures",
        sa.Column("workspace", sa.Text, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("looks", sa.Text, nullable=False),
        sa.Column("blocked", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("workspace", "sha256"),
    )
    op.create_index("pictures_by_block", "pictures", ["workspace", "blocked"])
    op.create_table(
        "placements",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("slot", sa.Text, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("original", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("placements_by_slot", "placements", ["slot"])
    op.create_table(
        "secrets",
        sa.Column("number", _SERIAL, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("workspace", sa.Text, nullable=False),
        sa.Column("purpose", sa.Text, nullable=False),
        sa.Column("secret", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("id"),
    )
    op.create_index("secrets_by_workspace", "secrets", ["workspace", "purpose"])
    op.create_table(
        "stalls",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("workload", sa.Text, nullable=False),
        sa.Column("batch_id", sa.Text, nullable=False),
        sa.Column("signal", sa.Text, nullable=False),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("stall_age", sa.Double, nullable=False),
        sa.Column("stall_window", sa.Double, nullable=False),
        sa.Column("began_at", sa.Double, nullable=False),
        sa.Column("ended_at", sa.Double),
        sa.Column("note", sa.Text),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "one_open_stall_per_class",
        "stalls",
        ["workload"],
        unique=True,
        sqlite_where=sa.text("ended_at IS NULL"),
        postgresql_where=sa.text("ended_at IS NULL"),
    )
    op.create_table(
        "tallies",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("workload", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("total", sa.Double, nullable=False),
        sa.Column("latest", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("name", "workload", "label"),
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("workloads", sa.Text, nullable=False),
        sa.Column("processes", sa.Integer, nullable=False),
        sa.Column("draining", sa.Boolean, nullable=False),
        sa.Column("outage", sa.Text),
        sa.Column("unready", sa.Text, nullable=False),
        sa.Column("seen_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "photos",
        sa.Column("key", _SERIAL, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("batch", _SERIAL, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("reference", sa.Text),
        sa.Column("source", sa.Text),
        sa.Column("origin", sa.Text),
        sa.Column("target", sa.Text),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("fence", sa.Integer, nullable=False),
        sa.Column("suspect", sa.Boolean, nullable=False),
        sa.Column("worker", sa.Text),
        sa.Column("eligible_at", sa.Double),
        sa.Column("lease_expires_at", sa.Double),
        sa.Column("queued_at", sa.Double, nullable=False),
        sa.Column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
        sa.Column("error", sa.Text),
        sa.Column("original", sa.Text),
        sa.Column("sha256", sa.Text),
        sa.Column("operation_id", sa.Text),
        sa.Column("made", sa.Text),
        sa.Column("doubtful", sa.Boolean, nullable=False),
        sa.Column("moderation", sa.String(16), nullable=False),
        sa.Column("decision", sa.Text),
        sa.Column("cutout_check", sa.String(16)),
        sa.Column("published_at", sa.Double),
        sa.CheckConstraint("(error IS NOT NULL) = (state = 'failed')", name="error_when_failed"),
        sa.CheckConstraint("(finished_at IS NULL) = (state IN ('queued', 'running'))", name="photo_finished"),
        sa.CheckConstraint("(lease_expires_at IS NOT NULL) = (state = 'running')", name="leased_while_running"),
        sa.CheckConstraint("(made IS NOT NULL) = (state = 'succeeded')", name="made_when_succeeded"),
        sa.CheckConstraint("(worker IS NOT NULL) = (state = 'running')", name="held_while_running"),
        sa.CheckConstraint("cutout_check IN ('pending', 'accepted', 'refused')", name="known_cutoutcheck"),
        sa.CheckConstraint("moderation IN ('pending', 'approved', 'rejected', 'waived')", name="known_moderation"),
        sa.CheckConstraint("published_at IS NULL OR (state = 'succeeded' AND moderation <> 'pending')", name="gated"),
        sa.CheckConstraint(
            "state IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')", name="known_photostate"
        ),
        sa.CheckConstraint("attempts >= 0", name="attempts_not_negative"),
        sa.CheckConstraint("eligible_at IS NULL OR source IS NOT NULL", name="eligible_with_source"),
        sa.ForeignKeyConstraint(
            ["batch"],
            ["batches.key"],
        ),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("batch", "position", name="one_photo_per_position"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "photos_by_original",
        "photos",
        ["sha256"],
        sqlite_where=sa.text("sha256 IS NOT NULL"),
        postgresql_where=sa.text("sha256 IS NOT NULL"),
    )
    op.create_index(
        "photos_by_review",
        "photos",
        ["batch", "finished_at"],
        sqlite_where=sa.text(
            "state = 'succeeded' AND moderation <> 'rejected' AND (moderation = 'pending' OR cutout_check = 'pending')"
        ),
        postgresql_where=sa.text(
            "state = 'succeeded' AND moderation <> 'rejected' AND (moderation = 'pending' OR cutout_check = 'pending')"
        ),
    )
    op.create_index(
        "photos_by_target",
        "photos",
        ["target"],
        sqlite_where=sa.text("target IS NOT NULL"),
        postgresql_where=sa.text("target IS NOT NULL"),
    )
    op.create_index("photos_by_turn", "photos", ["batch", "state", "eligible_at", "position"])
    op.create_table(
        "sessions",
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("key_id", sa.Text, nullable=False),
        sa.Column("one_time", sa.Boolean, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(
            ["key_id"],
            ["keys.id"],
        ),
        sa.PrimaryKeyConstraint("sha256"),
    )
    op.create_table(
        "webhooks",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("batch", _SERIAL),
        sa.Column("stall", _SERIAL),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("workspace", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("due_at", sa.Double),
        sa.CheckConstraint("(batch IS NULL) <> (stall IS NULL)", name="of_a_batch_or_a_stall"),
        sa.ForeignKeyConstraint(
            ["batch"],
            ["batches.key"],
        ),
        sa.ForeignKeyConstraint(
            ["stall"],
            ["stalls.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("webhooks_by_batch", "webhooks", ["batch"])
    op.create_index("webhooks_by_due", "webhooks", ["due_at"])

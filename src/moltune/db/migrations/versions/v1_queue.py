"""Datasets, experiments, studies, the work queue, saved models and workers."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "moltune_datasets",
        sa.Column("sha256", sa.String(64), primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "moltune_experiments",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("spec", "metric", "datasets")),
        sa.Column("cancelled", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "moltune_studies",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("experiment_id", sa.Integer, sa.ForeignKey("moltune_experiments.id"), nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("dataset", "optimizer")),
        sa.Column("repeat", sa.Integer, nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("best_number", sa.Integer),
        sa.UniqueConstraint("experiment_id", "dataset", "optimizer", "repeat"),
    )
    op.create_table(
        "moltune_work",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("study_id", sa.Integer, sa.ForeignKey("moltune_studies.id"), nullable=False),
        sa.Column("kind", sa.String(8), nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("number", "attempt", "crashes", "expiries")),
        sa.Column("trial_id", sa.Integer),
        sa.Column("available_at", sa.Double, index=True),
        sa.Column("worker", sa.Text),
        *(sa.Column(name, sa.Double) for name in ("started_at", "seconds", "value")),
        sa.Column("outcome", sa.String(16)),
        sa.Column("details", sa.JSON, nullable=False),
        sa.UniqueConstraint("study_id", "kind", "number"),
    )
    op.create_table(
        "moltune_models",
        sa.Column("study_id", sa.Integer, sa.ForeignKey("moltune_studies.id"), primary_key=True),
        sa.Column("fit", sa.Integer, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "moltune_workers",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("alive_until", sa.Double, nullable=False),
    )

"""The schema as it is now. Every change to it needs a migration."""

import sqlalchemy as sa

metadata = sa.MetaData()

# Times are seconds since 1970 on the database's clock, so no worker's clock or time zone matters.

datasets = sa.Table(
    "moltune_datasets",
    metadata,
    sa.Column("sha256", sa.String(64), primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

experiments = sa.Table(
    "moltune_experiments",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("spec", sa.JSON, nullable=False),
    sa.Column("metric", sa.JSON, nullable=False),
    sa.Column("datasets", sa.JSON, nullable=False),  # name -> sha256, rows, notes
    sa.Column("cancelled", sa.Boolean, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)

studies = sa.Table(
    "moltune_studies",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),  # Optuna's study id
    sa.Column("experiment_id", sa.ForeignKey(experiments.c.id), nullable=False),
    sa.Column("dataset", sa.Text, nullable=False),
    sa.Column("optimizer", sa.Text, nullable=False),
    sa.Column("repeat", sa.Integer, nullable=False),
    sa.Column("state", sa.String(16), nullable=False),
    sa.Column("best_number", sa.Integer),
    sa.UniqueConstraint("experiment_id", "dataset", "optimizer", "repeat"),
)

# The queue. One row is one trial, or one block of final fits.
work = sa.Table(
    "moltune_work",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("study_id", sa.ForeignKey(studies.c.id), nullable=False),
    sa.Column("kind", sa.String(8), nullable=False),
    sa.Column("number", sa.Integer, nullable=False),  # of the trial, or of the block's first fit
    sa.Column("trial_id", sa.Integer),  # Optuna's, once the trial has a setting
    # When it was queued or, while a worker holds it, when the lease ends. Null once finished or cancelled.
    sa.Column("available_at", sa.Double, index=True),
    sa.Column("worker", sa.Text),
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("crashes", sa.Integer, nullable=False),
    sa.Column("expiries", sa.Integer, nullable=False),
    sa.Column("started_at", sa.Double),
    sa.Column("seconds", sa.Double),
    sa.Column("outcome", sa.String(16)),
    sa.Column("value", sa.Double),
    sa.Column("details", sa.JSON, nullable=False),
    sa.UniqueConstraint("study_id", "kind", "number"),
)

models = sa.Table(
    "moltune_models",
    metadata,
    sa.Column("study_id", sa.ForeignKey(studies.c.id), primary_key=True),
    sa.Column("fit", sa.Integer, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),  # safetensors
)

workers = sa.Table(
    "moltune_workers",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("device", sa.Text, nullable=False),
    sa.Column("alive_until", sa.Double, nullable=False),
)

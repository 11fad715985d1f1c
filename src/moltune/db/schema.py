"""Create, check and upgrade the schema."""

from collections.abc import Callable

import sqlalchemy as sa
from filelock import FileLock

from moltune.errors import MoltuneError

REVISION = 1
VERSION_TABLE = "moltune_version"  # Optuna has `alembic_version`.
_SCHEMA_LOCK = 0x6D6F6C01


def revision(connection: sa.Connection) -> int:
    """0 for a database that moltune has not used."""
    return check_revision(connection) if sa.inspect(connection).has_table(VERSION_TABLE) else 0


def check_revision(connection: sa.Connection) -> int:
    found = int(connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar() or 0)
    if found > REVISION:
        raise MoltuneError(
            f"the database has schema {found}, and this moltune knows only up to {REVISION}. Upgrade moltune."
        )
    return found


def install(engine: sa.Engine, create_optuna_tables: Callable[[], object]) -> None:
    """Safe for any number of processes at once. Ours come last, so a revision means that all is there."""
    with engine.begin() as connection:
        if engine.name == "sqlite":
            with FileLock(f"{engine.url.database}-lock"):
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                create_optuna_tables()
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                _upgrade(connection)
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
            create_optuna_tables()
            _upgrade(connection)


def _upgrade(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "moltune.db:migrations")
    command.upgrade(config, "head")

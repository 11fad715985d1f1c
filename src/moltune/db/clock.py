"""A study's own clock, which runs only while it has a trial in flight."""

from collections.abc import Iterable

from moltune.db.records import Kind, Work


def elapsed_at_finish(rows: Iterable[Work], now: float) -> dict[int, float]:
    """Trial number -> the study's clock when that trial ended (or now). Overlapping trials count once."""
    spans = sorted(
        (row.started_at, now if row.seconds is None else row.started_at + row.seconds, row.number)
        for row in rows
        if row.kind == Kind.TRIAL and row.started_at is not None and (row.outcome or row.is_held(now))
    )
    readings, idle, busy_until = {}, 0.0, 0.0
    for start, end, number in spans:
        idle += max(0.0, start - busy_until)
        busy_until = max(busy_until, end)
        readings[number] = end - idle
    return readings


def seconds_spent(rows: Iterable[Work], now: float) -> float:
    return max(elapsed_at_finish(rows, now).values(), default=0.0)

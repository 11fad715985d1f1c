"""What the results do and do not show, in plain words."""

from collections.abc import Iterator, Sequence

from moltune.db.records import StudyState
from moltune.optimizers.registry import OPTIMIZERS
from moltune.report.comparison import SearchComparison
from moltune.report.document import counted, listed, number, p_value
from moltune.report.results import Results
from moltune.report.statistics import MOST_REPEATS, repeats_needed

_NAMED_AT_MOST = 8


def verdict(results: Results, comparisons: Sequence[SearchComparison]) -> list[str]:
    if len(results.spec.optimizers) == 1:
        return ["This experiment has one optimiser, so there is nothing to compare it with."]
    if results.spec.repeats == 1:
        return [
            "Each optimiser searched once, so this experiment cannot tell which optimiser is better: "
            "a single search is lucky or unlucky. To compare optimisers, run it with repeats = 10."
        ]
    return [
        f"On {dataset}: "
        + dataset_verdict([c for c in comparisons if c.dataset == dataset], results.score_name, len(comparisons))
        for dataset in results.datasets
    ]


def winner(comparisons: Sequence[SearchComparison]) -> str | None:
    """The optimiser that is significantly better than each of the others."""
    for label in dict.fromkeys(c.leader for c in comparisons):
        if all(c.is_significant and c.leader == label for c in comparisons if label in (c.first, c.second)):
            return label
    return None


def dataset_verdict(comparisons: Sequence[SearchComparison], score_name: str, family: int) -> str:
    tested = [c for c in comparisons if c.test.p is not None]
    if not tested:
        return f"inconclusive. No pair can be tested ({listed(sorted({c.test.note for c in comparisons}))})."
    if best := winner(comparisons):
        closest = min((c for c in comparisons if c.leader == best), key=lambda c: abs(c.differences.mean))
        return (
            f"{best} is better than every other optimiser. Its {score_name} beats the nearest, {closest.follower}, "
            f"by {number(abs(closest.differences.mean))} (Holm p {p_value(closest.p_holm)}, "
            f"{counted(closest.differences.n, 'repeat')})."
        )
    sentences = ["which optimiser is best is inconclusive."]
    for leader in dict.fromkeys(c.leader for c in tested if c.is_significant):
        beaten = [c.follower for c in tested if c.is_significant and c.leader == leader]
        sentences.append(f"It is clear that {leader} is better than {listed(beaten)}.")
    if unsettled := [c for c in tested if not c.is_significant]:
        # The pair to settle is the top two: the one whose members trail the fewest others.
        top = min(unsettled, key=lambda c: sum(other.follower in (c.first, c.second) for other in tested))
        needed = repeats_needed(top.differences, family)
        effort = f"about {needed}" if needed else f"more than {MOST_REPEATS:,}"
        sentences.append(
            f"So far {top.leader} is ahead of {top.follower} by {number(abs(top.differences.mean))} in "
            f"{score_name}, which could be chance (Holm p {p_value(top.p_holm)}, "
            f"{counted(top.differences.n, 'repeat')}). "
            f"If that gap is real, a new experiment of {effort} repeats would be likely to show it."
        )
    return " ".join(sentences)


def warnings(results: Results) -> Iterator[str]:
    """Whatever would make a reader trust the numbers more than they should."""
    spec = results.spec
    unfinished = [search for search in results.searches if not search.study.is_over]
    if unfinished:
        progress = [
            f"{s.study.title(spec)} ({counted(s.finished, 'trial')}, {counted(len(s.fits), 'final fit')})"
            for s in unfinished
        ]
        yield (
            f"{'Cancelled' if results.stored.cancelled else 'Not finished'}: {_some(progress)}. Only finished searches "
            "are tested. Stopping as soon as a result looks significant produces false winners."
        )
    if missing := [name for name in spec.dataset_names if name not in results.datasets]:
        yield f"Not submitted: {listed(missing)}."
    for search in results.searches:
        title = search.study.title(spec)
        if search.study.state == StudyState.FAILED:
            what = "completed no trial" if search.best_setting is None else "has no final fit"
            yield (
                f"{title} {what} ({'; '.join(search.failures)}). It is left out of the tests, "
                f"which flatters {search.study.optimizer}."
            )
        elif search.is_done and (lost := spec.model.final_fits - len(search.fits)):
            yield f"{title}: {counted(lost, 'final fit')} failed or diverged. Leaving them out flatters its scores."
    if idle := [search.study.title(spec) for search in results.searches if search.is_done and search.generations == 0]:
        yield (
            f"CMA-ES never reached a second generation in {_some(idle)}, so it only sampled its starting "
            "distribution. It needs more trials, or fewer pruned ones that it ignores."
        )
    for entry in spec.optimizers:
        # Another package's optimiser need not be installed where the report is made.
        if entry.name in OPTIMIZERS.names() and (
            caveat := OPTIMIZERS.build(entry.name, entry.options).caveat(spec.space)
        ):
            yield f"About {entry.label}: {caveat}."
    if spec.budget.seconds is not None and len(results.environments) > 1:
        mix = [f"{backend} on {hardware} ({device})" for hardware, device, backend in results.environments]
        yield (
            f"This wall-clock comparison mixed workers of different speeds: {listed(mix)}. "
            "A search that got the faster ones got more trials, so it is not a fair one."
        )


def caveats(results: Results) -> Iterator[str]:
    """The limits of the comparison of whole searches."""
    if results.spec.split.seed is not None or all(dataset.split_column for dataset in results.spec.datasets):
        yield "All repeats share one split, so the comparison holds for that split; another may order them differently."
    else:
        yield (
            "Each repeat draws a new split of the same rows, so the splits overlap. The intervals describe this "
            "dataset, and would be wider for new data."
        )
    if not results.spec.model.final_fits:
        yield (
            "Without final fits, searches are compared on their best validation score. "
            "That is the luckiest of many, and better than the test set would give."
        )


def _some(items: Sequence[str]) -> str:
    rest = len(items) - _NAMED_AT_MOST
    return listed([*items[:_NAMED_AT_MOST], f"{rest} more"] if rest > 0 else items)

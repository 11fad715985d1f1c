"""What was run, on what, with which data and seeds."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime

from moltune.experiment.space import Dimension
from moltune.report.document import Block, Bullets, Heading, Table, counted
from moltune.report.results import Results


def provenance_section(results: Results) -> Iterator[Block]:
    spec = results.spec
    yield Heading("Data")
    for name in results.datasets:
        data = results.stored.datasets[name]
        yield Heading(name, 3)
        yield Bullets([f"{counted(data['rows'], 'row')}; SHA-256 as stored: {data['sha256']}.", *data["notes"]])
    yield Heading("Provenance")
    rows = [
        ["submitted", f"{datetime.fromtimestamp(results.stored.created_at, UTC):%Y-%m-%d %H:%M} UTC"],
        ["seed", str(spec.seed)],
        ["budget", _settings(spec.budget.model_dump())],
        ["model", _settings(spec.model.model_dump())],
        ["pruner", _settings({"name": spec.pruner.name, **spec.pruner.options})],
        *([f"optimiser {o.label}", _settings({"name": o.name, **o.options})] for o in spec.optimizers),
        *([f"space: {name}", _dimension(dimension)] for name, dimension in spec.space.items()),
        *([f"split of {name}", _split(results, name)] for name in results.datasets),
        *(
            ["hardware", f"{hardware} ({device}), {backend} backend: {counted(count, 'trial')}"]
            for (hardware, device, backend), count in results.environments.items()
        ),
        [
            "versions",
            ", ".join(f"{name} {' and '.join(used)}" for name, used in results.versions.items()) or "-",
        ],
    ]
    yield Table("What was run", ["what", "value"], rows, 2)


def _settings(table: dict[str, object]) -> str:
    return ", ".join(
        f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items() if value is not None
    )


def _dimension(dimension: Dimension) -> str:
    return _settings(dimension.model_dump(exclude_defaults=True))


def _split(results: Results, dataset: str) -> str:
    spec = results.spec
    if column := spec.datasets[spec.dataset_names.index(dataset)].split_column:
        return f"from the column {column}"
    seeds = dict.fromkeys(str(spec.split_seed(dataset, repeat)) for repeat in range(spec.repeats))
    return f"{spec.split.kind}, seeded with {', '.join(seeds)}"

"""The two experiments behind `tune`: the search, and the default setting alone."""

import hashlib
import re
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from moltune.coordinator.plan import Plan, make_plan
from moltune.data.stored import StoredMolecules
from moltune.db.records import FITS_PER_BLOCK
from moltune.errors import MoltuneError, unknown
from moltune.experiment.space import Dimension
from moltune.experiment.spec import Budget, DatasetSpec, Experiment
from moltune.models.registry import MODELS
from moltune.registry import explain

DATASET = "data"
DEFAULT_TRIALS = 20


@dataclass(frozen=True)
class Tuning:
    """All that decides the result, besides the data."""

    trials: int | None = None
    seconds: float | None = None
    model: str = "mpnn"
    epochs: int | None = None
    split: str = "random"
    seed: int = 0


def search_plan(dataset: DatasetSpec, tuning: Tuning) -> Plan:
    """Named after its content: the same request resumes, and any other is a new experiment."""
    plan = make_plan(_experiment(dataset, tuning))
    content = plan.datasets[DATASET].content
    digest = hashlib.sha256(content + plan.experiment.model_dump_json(exclude={"datasets"}).encode()).hexdigest()
    words = re.findall("[A-Za-z0-9]+", StoredMolecules.decode(content).targets[0][:30])
    return _changed(plan, name="-".join(["tune", *words, digest[:8]]))


def with_parallel_trials(plan: Plan, trials: int) -> Plan:
    return _changed(plan, budget=plan.experiment.budget.model_copy(update={"parallel_trials": trials}))


def untuned_plan(search: Plan) -> Plan:
    """Its final fits get the same seeds as the search's, so that the two differ in the setting alone."""
    spec = search.experiment
    space = {name: Dimension(choices=[value]) for name, value in spec.first_trial.items()}
    return _changed(search, name=f"{spec.name}-untuned", space=space, budget=Budget(trials=1))


def data_file(
    path: str | Path, smiles: str | None, targets: list[str], all_targets: bool, split_column: str | None, skip: bool
) -> DatasetSpec:
    return DatasetSpec(
        name=DATASET,
        path=str(Path(path)),
        smiles=smiles,
        target=targets,
        all_targets=all_targets,
        split_column=split_column,
        skip_invalid=skip,
    )


def _experiment(dataset: DatasetSpec, tuning: Tuning) -> Experiment:
    if tuning.model not in MODELS:
        raise MoltuneError(unknown("model", tuning.model, MODELS))
    kind = MODELS[tuning.model]
    epochs = kind.epochs if tuning.epochs is None else tuning.epochs
    unlimited = tuning.trials is None and tuning.seconds is None
    table = {
        "name": "tune",
        "seed": tuning.seed,
        "datasets": [dataset],
        "split": {"kind": tuning.split, "seed": tuning.seed},
        "optimizers": [{"name": "tpe", "options": {"n_startup_trials": 6}}],
        # Early scores under a falling rate say little about the last.
        "pruner": {"name": "median", "options": {"n_startup_trials": 3, "n_warmup_steps": epochs // 2}},
        "budget": {"trials": DEFAULT_TRIALS if unlimited else tuning.trials, "seconds": tuning.seconds},
        "model": {"kind": tuning.model, "epochs": epochs, "fits_per_trial": 1, "final_fits": FITS_PER_BLOCK},
        "first_trial": kind.default_setting,
    }
    try:
        return Experiment.model_validate(table)
    except ValidationError as error:
        raise MoltuneError(explain(error)) from error


def _changed(plan: Plan, **changes: object) -> Plan:
    return replace(plan, experiment=plan.experiment.model_copy(update=changes))

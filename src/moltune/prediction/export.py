"""Take an experiment's best model out of the database."""

from pathlib import Path

import safetensors.numpy

from moltune.data.stored import StoredMolecules
from moltune.db import catalog
from moltune.db.database import Database, Transaction
from moltune.db.records import MAX_MODEL_BYTES, Kind, StoredExperiment, Study, StudyState
from moltune.db.schedule import best_trial
from moltune.errors import MoltuneError, unknown
from moltune.models.registry import MODELS
from moltune.prediction.folder import DESCRIPTION, Description, SavedModel, existing_description, write_model


def export_model(
    database: Database, name: str, folder: Path, dataset: str | None, optimizer: str | None, overwrite: bool
) -> Description:
    model = best_model(database, name, dataset, optimizer)
    there = existing_description(folder)
    is_same = there and there.model_copy(update={"weights_sha256": ""}) == model.description
    if (folder / DESCRIPTION).exists() and not (is_same or overwrite):
        raise MoltuneError(f"{folder} holds another model. Choose another folder, or replace it with --overwrite.")
    write_model(model, folder)
    return model.description


def best_model(database: Database, name: str, dataset: str | None = None, optimizer: str | None = None) -> SavedModel:
    """The saved fits of the search with the best validation score. All of repeat 0 share its split."""
    with database.read() as tx:
        stored = catalog.experiment(tx, name)
        spec, work = stored.spec, catalog.work_by_study(tx, stored.id)
        values = {
            study: stored.metric.loss(best.value)
            for study in _candidates(tx, stored, dataset, optimizer)
            if (best := best_trial(work[study.id], stored.metric))
        }
        study = min(values, key=values.__getitem__)
        if not (fits := catalog.saved_fits(tx, study.id)):
            raise MoltuneError(
                f"{study.title(spec)} kept no weights: its first final fits failed, "
                f"or each was above the limit of {MAX_MODEL_BYTES // 2**20} MiB."
            )
        sha256 = stored.datasets[study.dataset]["sha256"]
        data = StoredMolecules.decode(catalog.dataset_content(tx, sha256))
        params = tx.optuna.get_all_trials(study.id, deepcopy=False)[study.best_number or 0].params
    description = Description(
        kind=spec.model.kind,
        task="classification" if data.classify else "regression",
        targets=data.targets,
        setting={key: params[key] for key in spec.space},
        epochs=spec.model.model_dump()["epochs"],
        experiment=name,
        dataset=study.dataset,
        optimizer=study.optimizer,
        data_sha256=sha256,
        versions=next(row for row in work[study.id] if row.kind == Kind.FINAL).details["versions"],
    )
    return SavedModel(description, list(map(safetensors.numpy.load, fits)))


def _candidates(tx: Transaction, stored: StoredExperiment, dataset: str | None, optimizer: str | None) -> list[Study]:
    spec = stored.spec
    if spec.model.kind not in MODELS or not spec.model.final_fits:
        raise MoltuneError(f"{spec.name} has no model to export: only the final fits of a graph network are kept.")
    if dataset is None and len(stored.datasets) > 1:
        raise MoltuneError(f"{spec.name} has several datasets: {', '.join(stored.datasets)}. Name one with --dataset.")
    for kind, given, known in (("dataset", dataset, list(stored.datasets)), ("optimiser", optimizer, spec.labels)):
        if given is not None and given not in known:
            raise MoltuneError(unknown(kind, given, known))
    studies = [
        study
        for study in catalog.studies(tx, stored.id)
        if study.repeat == 0 and dataset in (None, study.dataset) and optimizer in (None, study.optimizer)
    ]
    if unfinished := [study.title(spec) for study in studies if not study.is_over]:
        raise MoltuneError(f"the best model is not known until these searches finish: {', '.join(unfinished)}.")
    if not (done := [study for study in studies if study.state == StudyState.DONE]):
        raise MoltuneError(f"{spec.name} has no model: its searches failed. `moltune status` says why.")
    return done

"""A model's folder: model.json, and the safetensors file that it names."""

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import safetensors.numpy
from pydantic import BaseModel, Field, ValidationError

from moltune.atomic import replacing
from moltune.errors import MoltuneError, unknown
from moltune.models.registry import MODELS
from moltune.models.weights import Weights
from moltune.registry import explain

FORMAT = 1
DESCRIPTION = "model.json"


class Description(BaseModel):
    format: int = FORMAT
    kind: str
    task: Literal["regression", "classification"]
    targets: list[str]
    setting: dict[str, Any]
    epochs: int
    experiment: str
    dataset: str
    optimizer: str
    data_sha256: str
    versions: dict[str, str]
    weights_sha256: str = Field("", pattern="^[0-9a-f]{64}$")

    @property
    def weights_file(self) -> str:
        return f"weights-{self.weights_sha256[:12]}.safetensors"


@dataclass(frozen=True)
class SavedModel:
    description: Description
    fits: list[Weights]


def write_model(model: SavedModel, folder: Path) -> None:
    """The weights are named by their content, so replacing model.json switches from one whole model to the other."""
    content = safetensors.numpy.save(
        {f"{number}/{name}": array for number, fit in enumerate(model.fits) for name, array in fit.items()}
    )
    description = model.description.model_copy(update={"weights_sha256": hashlib.sha256(content).hexdigest()})
    previous = existing_description(folder)
    with replacing(folder / description.weights_file) as path:
        path.write_bytes(content)
    with replacing(folder / DESCRIPTION) as path:
        path.write_text(description.model_dump_json(indent=2) + "\n", encoding="utf-8")
    if previous and previous.weights_file != description.weights_file:
        (folder / previous.weights_file).unlink(missing_ok=True)


def read_model(folder: Path) -> SavedModel:
    description = _read_description(folder / DESCRIPTION)
    content = _bytes(path := folder / description.weights_file)
    if hashlib.sha256(content).hexdigest() != description.weights_sha256:
        raise MoltuneError(f"{path} is damaged: its SHA-256 is not the one in {DESCRIPTION}. Copy or export it again.")
    fits: dict[int, Weights] = defaultdict(dict)
    for key, array in safetensors.numpy.load(content).items():
        number, _, name = key.partition("/")
        fits[int(number)][name] = array
    return SavedModel(description, [fits[number] for number in sorted(fits)])


def existing_description(folder: Path) -> Description | None:
    try:
        return _read_description(folder / DESCRIPTION)
    except MoltuneError:
        return None


def _read_description(path: Path) -> Description:
    try:
        table = json.loads(_bytes(path))
        if (version := table["format"]) > FORMAT:
            raise MoltuneError(f"{path} has format {version}; this moltune reads up to {FORMAT}. Upgrade moltune.")
        description = Description.model_validate(table)
    except ValidationError as error:
        raise MoltuneError(f"{path} is damaged: {explain(error)}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise MoltuneError(f"{path} does not describe a moltune model.") from error
    if description.kind not in MODELS:
        raise MoltuneError(f"{path}: {unknown('model kind', description.kind, MODELS)}")
    return description


def _bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise MoltuneError(
            f"cannot read {path}: {error.strerror}. A model is the whole folder that tune or export wrote."
        ) from error

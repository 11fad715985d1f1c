"""Read an experiment from a file or a preset."""

import tomllib
from pathlib import Path

from pydantic import ValidationError

from moltune.errors import MoltuneError, unknown
from moltune.experiment.spec import Experiment
from moltune.registry import explain

PRESETS = Path(__file__).with_name("presets")


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}


def preset_path(name: str) -> Path:
    if name not in presets():
        raise MoltuneError(unknown("preset", name, presets()))
    return presets()[name]


def load_experiment(source: str | Path) -> Experiment:
    """`source` is a preset's name or a file. Dataset paths in a file count from the file's folder."""
    path = presets().get(str(source), Path(source))
    if not path.is_file():
        raise MoltuneError(f"there is no file {source}, and it is an {unknown('preset', str(source), presets())}")
    try:
        experiment = Experiment.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, UnicodeDecodeError) as error:
        raise MoltuneError(f"cannot read {path} as UTF-8 text: {error}") from error
    except tomllib.TOMLDecodeError as error:
        raise MoltuneError(f"{path} is not valid TOML: {error}") from error
    except ValidationError as error:
        raise MoltuneError(f"{path}: {explain(error)}") from error
    datasets = [
        dataset.model_copy(update={"path": str(path.parent / Path(dataset.path).expanduser())})
        if dataset.path
        else dataset
        for dataset in experiment.datasets
    ]
    return experiment.model_copy(update={"datasets": datasets})

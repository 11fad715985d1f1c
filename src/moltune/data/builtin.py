"""The datasets that an experiment can name without a path."""

import os
from dataclasses import dataclass
from pathlib import Path

import pooch

from moltune.errors import MoltuneError, unknown

MOLECULENET = "https://deepchemdata.s3-us-west-1.amazonaws.com/datasets/"


@dataclass(frozen=True)
class Builtin:
    file: str
    target: str
    credit: str
    sha256: str | None = None  # None for a file that ships in the package

    def path(self) -> Path:
        if self.sha256 is None:
            return Path(__file__).with_name(self.file)
        path = data_dir() / self.file
        if not path.exists():
            download(MOLECULENET + self.file, path, self.sha256)
        elif pooch.file_hash(path) != self.sha256:
            raise MoltuneError(
                f"{path} is not MoleculeNet's file: its SHA-256 differs. Remove it to download the right one, "
                "or give it as a dataset's path to use it as it is."
            )
        return path


BUILTIN = {
    "freesolv": Builtin(
        "freesolv.csv", "expt", "Hydration free energies in kcal/mol, compiled by Mobley and Guthrie (2014)."
    ),
    "esol": Builtin(
        "delaney-processed.csv",
        "measured log solubility in mols per litre",
        "Aqueous solubilities in log mol/L, compiled by Delaney (2004), from MoleculeNet.",
        "8c06a76f0c6487d29ab0f903e6a7a7139f189ab3c1178f159c8be8964602f189",
    ),
    "lipophilicity": Builtin(
        "Lipophilicity.csv",
        "exp",
        "Distribution coefficients (log D) measured by AstraZeneca, through ChEMBL and MoleculeNet.",
        "aed41590cb30609d51d8e08ad3ff06495a76e80e211358801f596b10da69bacd",
    ),
}


def builtin(name: str) -> Builtin:
    if name not in BUILTIN:
        raise MoltuneError(f"{unknown('dataset', name, BUILTIN)} A file of your own needs a path.")
    return BUILTIN[name]


def data_dir() -> Path:
    return Path(os.environ.get("MOLTUNE_DATA_DIR") or pooch.os_cache("moltune")).expanduser()


def download(url: str, path: Path, sha256: str) -> None:
    try:
        pooch.retrieve(url, sha256, fname=path.name, path=path.parent, downloader=pooch.HTTPDownloader(timeout=20))
    except (OSError, ValueError) as error:
        cause = "its SHA-256 is wrong" if type(error) is ValueError else type(error).__name__
        raise MoltuneError(
            f"could not download {path.name} ({cause}). Get it from {url} and put it in {path.parent}, "
            "or set MOLTUNE_DATA_DIR to a folder that has it."
        ) from error

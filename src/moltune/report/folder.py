"""Write a report's folder."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib

from moltune.errors import MoltuneError
from moltune.report.comparison import compare_all
from moltune.report.compose import compose
from moltune.report.document import Document, Plot
from moltune.report.figures import STYLE
from moltune.report.frames import comparisons_frame, ttests_frame, write_csv
from moltune.report.html import to_html
from moltune.report.latex import to_latex
from moltune.report.markdown import to_markdown
from moltune.report.results import Results


def write_report(results: Results, folder: Path) -> Document:
    tests, comparisons = compare_all(results)
    document = compose(results, tests, comparisons)
    with writing_report(folder):
        write_csv(results.trials, folder / "trials.csv")
        write_csv(results.final_fits, folder / "final_fits.csv")
        write_csv(ttests_frame(tests), folder / "ttests.csv")
        if comparisons:
            write_csv(comparisons_frame(comparisons), folder / "comparisons.csv")
        else:  # One left by another experiment would pass for this one's.
            (folder / "comparisons.csv").unlink(missing_ok=True)
        write_document(document, folder)
        (folder / "tables.tex").write_text(to_latex(document), encoding="utf-8")
    return document


def write_document(document: Document, folder: Path) -> None:
    plots = [block for block in [*document.blocks, *document.appendix] if isinstance(block, Plot)]
    images = {plot.name: _save(plot, folder / "figures") for plot in plots}
    (folder / "report.md").write_text(to_markdown(document), encoding="utf-8")
    (folder / "report.html").write_text(to_html(document, images), encoding="utf-8")


@contextmanager
def writing_report(folder: Path) -> Iterator[None]:
    try:
        (folder / "figures").mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise MoltuneError(
            f"cannot write {error.filename or folder}: {error.strerror}. The results are safe in the database; "
            "run the command again with another --out."
        ) from error


def _save(plot: Plot, folder: Path) -> bytes:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = plot.draw()
        figure.savefig(png := folder / f"{plot.name}.png", dpi=200)
        figure.set_layout_engine("none")  # Laying out is half the cost, and is done.
        figure.savefig(folder / f"{plot.name}.pdf", metadata={"CreationDate": None})
    return png.read_bytes()

"""Print a report."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from moltune.report.document import Bullets, Document, Heading, Paragraph, Table

_PROSE_WIDTH = 100


def console() -> Console:
    """One that takes no text for markup, and does not squeeze a table to fit a pipe."""
    plain = Console(markup=False, emoji=False, highlight=False)
    if not plain.is_terminal:
        plain.width = 200
    return plain


def print_document(document: Document) -> None:
    out = console()
    width = min(out.width, _PROSE_WIDTH)
    for block in [Heading(document.title), *document.blocks]:
        match block:
            case Heading(text):
                out.print(Text(f"\n{text}\n{'=' * min(len(text), width)}", style="bold"))
            case Paragraph(text, prominent):
                out.print(Text(f"\n{text}", style="bold" if prominent else ""), width=width)
            case Bullets(items):
                out.print(Text("".join(f"\n- {item}" for item in items)), width=width)
            case Table(caption) if block.is_long:
                out.print(Text(f"\n{caption}: {len(block.rows)} rows, in the report's files."))
            case Table(caption):
                out.print(Text(f"\n{caption}", style="italic"), _table(block), sep="\n")


def _table(table: Table) -> RichTable:
    rich = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(table.header):
        rich.add_column(Text(name), justify="left" if index < table.text_columns else "right", overflow="fold")
    for row in table.rows:
        rich.add_row(*map(Text, row))
    return rich

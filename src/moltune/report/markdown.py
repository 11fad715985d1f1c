"""report.md."""

import re
from collections.abc import Sequence

from moltune.report.document import Block, Bullets, Document, Heading, Paragraph, Plot, Table

# An underscore inside a word is no emphasis, and learning_rate reads better bare.
_SPECIAL = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?= )")


def escape(text: str) -> str:
    text = _SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))
    text = re.sub(r"^\\-(?=\d|$)", "-", text)  # A negative number starts no list.
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def to_markdown(document: Document) -> str:
    return "\n\n".join(map(_block, [Heading(document.title, 1), *document.blocks, *document.appendix])) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {escape(text)}"
        case Paragraph(text, prominent):
            return f"**{escape(text)}**" if prominent else escape(text)
        case Bullets(items):
            return "\n".join(f"- {escape(item)}" for item in items)
        case Plot(name, caption):
            return f"![](figures/{name}.png)\n\n*{escape(caption)}*"
        case Table(caption, header, rows, text_columns):
            rule = "|" + "---|" * text_columns + "--:|" * (len(header) - text_columns)
            return "\n".join([f"*{escape(caption)}*", "", _row(header), rule, *map(_row, rows)])


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(escape, cells))} |"

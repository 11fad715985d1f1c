"""report.html: one file, with no script and nothing to fetch."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment

from moltune.report.document import Document


def to_html(document: Document, images: dict[str, bytes]) -> str:
    source = Path(__file__).with_name("report.html.j2").read_text(encoding="utf-8")
    template = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(source)
    return template.render(
        title=document.title,
        blocks=[(type(block).__name__, block) for block in [*document.blocks, *document.appendix]],
        images={name: b64encode(png).decode() for name, png in images.items()},
    )

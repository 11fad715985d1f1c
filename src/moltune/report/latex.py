"""tables.tex: a document that pdflatex compiles with LaTeX's own packages, and whose tables can be lifted out."""

import unicodedata
from collections.abc import Sequence

from moltune.report.document import Document, Table

_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\usepackage[a4paper,landscape,margin=15mm]{geometry}
\usepackage{array,longtable}
\setlength{\LTcapwidth}{\textwidth}
\begin{document}
"""
_SPECIAL = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # At the start of a row, these two would be read as arguments of the \\ before.
    "*": "{*}",
}
_GREEK = {"alpha", "beta", "gamma", "delta", "epsilon", "kappa", "mu", "pi", "rho", "sigma", "tau", "Delta"}
_LONG_CELL = 60


def escape(text: str) -> str:
    return "".join(map(_character, " ".join(text.split()))).replace("--", "-{}-")


def _character(character: str) -> str:
    if character in _SPECIAL:
        return _SPECIAL[character]
    if character.isprintable() and ord(character) < 0x100:
        return character
    *words, letter = unicodedata.name(character, "?").split()
    letter = letter.title() if "CAPITAL" in words else letter.lower()
    # pdflatex stops at a character that its fonts lack.
    return f"$\\{letter}$" if "GREEK" in words and letter in _GREEK else f"{{[}}U+{ord(character):04X}]"


def to_latex(document: Document) -> str:
    tables = [_table(block) for block in document.blocks if isinstance(block, Table)]
    return "\n".join([_PREAMBLE, *tables, "\\end{document}\n"])


def _table(table: Table) -> str:
    columns = ""
    for index in range(len(table.header)):
        is_long = any(len(row[index]) > _LONG_CELL for row in table.rows)
        columns += r">{\raggedright\arraybackslash}p{12cm}" if is_long else "l" if index < table.text_columns else "r"
    head = f"\\hline\n{_row(table.header)}\n\\hline"
    return "\n".join(
        [
            f"\\begin{{longtable}}{{{columns}}}",
            f"\\caption{{{escape(table.caption)}}} \\\\",
            f"{head}\\endfirsthead\n{head}\\endhead",
            *map(_row, table.rows),
            "\\hline\n\\end{longtable}\n",
        ]
    )


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(escape, cells)) + r" \\"

"""Labels as people type them, and text as spreadsheets may safely hold it."""

import re
import unicodedata

BACKGROUND = "background"  # no vehicle

# A cell that a spreadsheet would run as a formula, or one that already looks like an escaped formula.
_FORMULA = re.compile(r"['\s]*[=+\-@\uff1d\uff0b\uff0d\uff20\t\r\n]")


def tidy_label(text: str) -> str:
    """The one spelling of a label: lower case, with single spaces inside and none around. `1.0` is `1`."""
    label = " ".join(unicodedata.normalize("NFC", text).lower().split())
    return re.sub(r"^(\d+)\.0+$", r"\1", label)  # as a table with empty cells comes back from pandas


def escape_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula. Not for numbers."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_cell(cell: str) -> str:
    """The inverse of `escape_cell`. Other apostrophes, as in `'til dawn`, are kept."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell

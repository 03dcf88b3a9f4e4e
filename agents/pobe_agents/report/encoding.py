"""Text for consoles whose code page lacks some of our symbols, or some of a user's letters."""

import codecs

SPELL_OUT = "pobe-spell-out"
"""An `errors=` handler for encoding. What has no plain spelling is written as an escape."""

_PLAIN = {
    "√": "sqrt ",
    "–": "-",
    "−": "-",
    "…": "...",
    "×": "x",
    "·": "*",
    "±": "+/-",
    "≤": "<=",
    "≥": ">=",
    "→": "->",
    "“": '"',
    "”": '"',
    "π": "pi",
    "µ": "u",
    "²": "^2",
}


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end].translate(str.maketrans(_PLAIN))
    return lacking.encode("ascii", "backslashreplace").decode(), error.end


codecs.register_error(SPELL_OUT, _spell_out)

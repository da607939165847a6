"""Users' text, as LaTeX that prints it and runs none of it."""

import re
import unicodedata

from lmpick.errors import printable

GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)


def _greek_letter(name: str) -> str:
    case = "SMALL" if name.islower() else "CAPITAL"
    return unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")


ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    # pdflatex knows Latin letters and common signs, but not these.
    **{_greek_letter(name): rf"\(\{name}\)" for name in GREEK.split()},
    "\N{LESS-THAN OR EQUAL TO}": r"\(\le\)",
    "\N{GREATER-THAN OR EQUAL TO}": r"\(\ge\)",
    "\N{INFINITY}": r"\(\infty\)",
    "\N{MINUS SIGN}": r"\(-\)",
    **{chr(0x2080 + digit): rf"\({{}}_{digit}\)" for digit in range(10)},
    **{sign: rf"\({{}}^{digit}\)" for digit, sign in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
}


def latex_text(text: str) -> str:
    composed = unicodedata.normalize("NFC", printable(text))
    escaped = "".join(ESCAPES.get(character, character) for character in composed)
    return re.sub(r"(?<=-)(?=-)", "{}", escaped)  # two hyphens would join as a dash

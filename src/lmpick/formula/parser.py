"""Formula text to a syntax tree, with R's operator precedence. Nothing is ever executed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lmpick.errors import FormulaError
from lmpick.formula.bar import NO_INSTRUMENTS, at_bar
from lmpick.formula.pasted import INVISIBLE, LOOKALIKES, TIMES, plain_operator, stray_character
from lmpick.formula.syntax import (
    CONSTANTS,
    Bracket,
    Call,
    Chain,
    Constant,
    Dot,
    Formula,
    Name,
    Node,
    Number,
    Place,
    Text,
    Unary,
    Word,
)
from lmpick.limits import MAX_FORMULA_LENGTH, MAX_NESTING

OPERATORS = "".join(LOOKALIKES)
NOT_IN_NAMES = OPERATORS + TIMES + INVISIBLE
TOKEN = re.compile(
    rf"""(?P<space>[\s{INVISIBLE}]+)
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
    | (?P<curly>[“”„][^“”]*[“”]|[‘’][^‘’]*[‘’])
    | (?P<lookalike>[{OPERATORS}])
    | (?P<name>(?![“”„‘’])(?:[A-Za-z0-9_.]|[^\x00-\x7f\s{NOT_IN_NAMES}])+)
    | (?P<quoted>`(?:[^`\\]|\\.)*`)
    | (?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    | (?P<symbol>::|%in%|%%|%/%|\*\*|<=|>=|==|!=|&&|\|\||[-+*/^:~()<>&|!,=])""",
    re.VERBOSE | re.DOTALL,
)
SYNONYMS = {"**": "^", "&&": "&", "||": "|"}
ESCAPES = {"n": "\n", "t": "\t"}
BINARY = {
    "|": 1,
    "&": 2,
    **dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], 4),
    **dict.fromkeys(["+", "-"], 5),
    **dict.fromkeys(["*", "/"], 6),
    **dict.fromkeys(["%in%", "%%", "%/%"], 7),
    ":": 8,
    "^": 10,
}
UNARY = {"!": 3, "+": 9, "-": 9}
PACKAGES = ("base", "stats", "splines", "lubridate")
BACKTICK_HINT = "A name with spaces or symbols goes between back-ticks, as in `Sale Price`."


@dataclass(frozen=True)
class Token:
    kind: str  # a group of TOKEN, "end", or for a symbol the symbol itself
    value: str
    place: Place


def parse(text: str) -> Formula:
    """`response ~ predictors`, `~ predictors`, or the predictors alone."""
    if not isinstance(text, str):
        raise FormulaError(f"A formula is text such as 'y ~ x', not a {type(text).__name__}.")
    if len(text) > MAX_FORMULA_LENGTH:
        raise FormulaError(
            f"The formula has {len(text):,} characters; the limit is {MAX_FORMULA_LENGTH:,}. "
            "A dot stands for all other columns, as in 'y ~ .'."
        )
    return _Parser(text).formula()


def _tokens(text: str) -> Iterator[Token]:
    position = 0
    while position < len(text):
        found = TOKEN.match(text, position)
        if found is None:
            raise stray_character(Place(text, position, position + 1), BACKTICK_HINT)
        kind, value, place = str(found.lastgroup), found[0], Place(text, position, found.end())
        position = found.end()
        if kind == "symbol":
            kind = SYNONYMS.get(value, value)
        elif kind == "lookalike":
            kind = plain_operator(place)
        elif kind == "curly":
            kind, value = "text", value[1:-1]
        elif kind in ("quoted", "text"):
            value = re.sub(r"\\(.)", lambda m: ESCAPES.get(m[1], m[1]), value[1:-1], flags=re.S)
        if kind != "space":
            yield Token(kind, value, place)
    yield Token("end", "", Place(text, len(text), len(text)))


def _has_x(arguments: list[tuple[str | None, Node]]) -> bool:
    return any(keyword in (None, "x") for keyword, _ in arguments)


class _Parser:
    def __init__(self, text: str) -> None:
        self.ahead = list(_tokens(text))[::-1]

    def formula(self) -> Formula:
        left = None if self.ahead[-1].kind == "~" else self.expression(0, 0)
        if self.accept("~"):
            formula = Formula(left, self.expression(0, 0))
        else:
            assert left is not None
            formula = Formula(None, left)
        if self.ahead[-1].kind == "~" and at_bar(formula.predictors)[1] is not None:
            raise self.ahead[-1].place.error(f"A formula has one '~'. {NO_INSTRUMENTS}")
        if self.ahead[-1].kind != "end":
            raise self.unexpected()
        return formula

    def accept(self, kind: str) -> Token | None:
        return self.ahead.pop() if self.ahead[-1].kind == kind else None

    def expression(self, weakest: int, depth: int) -> Node:
        if depth > MAX_NESTING:
            raise self.ahead[-1].place.error(f"The formula nests more than {MAX_NESTING} deep.")
        node = self.operand(depth)
        while (level := BINARY.get(self.ahead[-1].kind, -1)) >= weakest:
            rest = []
            while BINARY.get(self.ahead[-1].kind) == level:
                operator = self.ahead.pop().kind
                # A power groups to the right; everything else to the left.
                rest.append((operator, self.expression(level + (operator != "^"), depth + 1)))
            node = Chain(node.place.through(rest[-1][1].place), node, tuple(rest))
            depth += 1
        return node

    def operand(self, depth: int) -> Node:
        token = self.ahead[-1]
        if token.kind == "end":
            raise token.place.error("The formula ends where a term should follow.")
        if token.kind not in (*UNARY, "(", "number", "text", "name", "quoted"):
            raise token.place.error(f"A term should stand here, not '{token.value}'.")
        self.ahead.pop()
        if token.kind in UNARY:
            operand = self.expression(UNARY[token.kind], depth + 1)
            return Unary(token.place.through(operand.place), token.kind, operand)
        if token.kind == "(":
            inner = self.expression(0, depth + 1)
            return Bracket(token.place.through(self.close(token)), inner)
        if token.kind == "number":
            return Number(token.place, float(token.value.removesuffix("L")))
        if token.kind == "text":
            return Text(token.place, token.value)
        if self.accept("::"):
            return self.packaged(token, depth)
        if opening := self.accept("("):
            arguments = self.arguments(token.value, depth)
            return Call(token.place.through(self.close(opening)), token.value, arguments)
        if token.kind == "name" and token.value == ".":
            return Dot(token.place)
        if token.kind == "name" and token.value in CONSTANTS:
            return Constant(token.place, token.value)
        return Name(token.place, token.value)

    def packaged(self, package: Token, depth: int) -> Call:
        if package.value not in PACKAGES:
            raise package.place.error(
                f"lmpick has no functions of the R package {package.value}. "
                "Compute the column before fitting."
            )
        function, opening = self.accept("name"), self.accept("(")
        if function is None or opening is None:
            raise package.place.error("'::' is followed by a call, as in stats::poly(x, 2).")
        arguments = self.arguments(function.value, depth)
        place = package.place.through(self.close(opening))
        return Call(place, function.value, arguments, package.value)

    def arguments(self, function: str, depth: int) -> tuple[tuple[str | None, Node], ...]:
        arguments: list[tuple[str | None, Node]] = []
        while self.accept(",") if arguments else self.ahead[-1].kind != ")":
            keyword = None
            if self.ahead[-1].kind == "name" and self.ahead[-2].kind == "=":
                keyword = self.ahead.pop().value
                self.ahead.pop()
            value = self.expression(0, depth + 1)
            names_contrast = function == "C" and (keyword != "x" if keyword else _has_x(arguments))
            if names_contrast and isinstance(value, Name):
                value = Word(value.place, value.name)
            elif names_contrast and isinstance(value, Call):
                raise value.place.error(
                    "Name the contrast alone: treatment, sum, helmert or poly. "
                    'For another baseline, write relevel(x, ref = "level").'
                )
            arguments.append((keyword, value))
        return tuple(arguments)

    def close(self, opening: Token) -> Place:
        if closing := self.accept(")"):
            return closing.place
        if self.ahead[-1].kind == "end":
            raise opening.place.error("This bracket is never closed.")
        raise self.unexpected()

    def unexpected(self) -> FormulaError:
        token = self.ahead[-1]
        messages = {
            ")": "This bracket was never opened.",
            "~": "A formula has one '~', outside all brackets.",
            "=": "'=' cannot stand here. Write 'y ~ x' for a model and '==' for a comparison.",
            ",": "',' cannot stand here. Terms are joined by '+'.",
        }
        default = f"An operator such as '+' is missing before '{token.value}'. {BACKTICK_HINT}"
        return token.place.error(messages.get(token.kind, default))

"""The algebra of terms: a syntax tree to the model's terms, in R's order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from lmpick.errors import FormulaError, suggestion
from lmpick.formula.bar import Absorbed, absorbed_factors, at_bar, keyed_by, label_of
from lmpick.formula.parser import parse
from lmpick.formula.syntax import (
    Bracket,
    Call,
    Chain,
    Dot,
    Formula,
    Name,
    Node,
    Number,
    Place,
    Text,
    Unary,
    children,
    names_in,
    quote_name,
    spell,
    walk,
)
from lmpick.limits import MAX_COLUMNS

Term = tuple[str, ...]  # the labels of its variables, in the order they first appear
_Terms = dict[frozenset[str], None]  # an ordered set

# Products can cancel down to few terms, so the work is limited as well as the result.
MAX_WORK = 2_000 * MAX_COLUMNS


@dataclass(frozen=True)
class Terms:
    """A formula written out in full."""

    response: Node
    variables: dict[str, Node]
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Node, ...]
    # Written in the formula but in none of its terms, as `f(a)` is in `. - f(a)`. Never evaluated.
    removed: tuple[Node, ...] = field(default=(), compare=False)
    # After the bar. They stand in for the intercept, and are in every submodel.
    absorbed: tuple[Absorbed, ...] = ()

    @property
    def nodes(self) -> list[Node]:
        """Every expression that a row must supply."""
        return [self.response, *self.variables.values(), *self.offsets, *self.absorbing.values()]

    @property
    def absorbing(self) -> dict[str, Node]:
        """The expressions whose values give the absorbed factors' levels, by their labels."""
        return {spell(node): node for factor in self.absorbed for node in keyed_by(factor)}

    @property
    def absorbed_labels(self) -> list[str]:
        return [label_of(factor) for factor in self.absorbed]

    @property
    def keys_only(self) -> set[str]:
        """The columns that serve only to name absorbed levels."""
        own = {node.name for node in self.absorbing.values() if isinstance(node, Name)}
        others = replace(self, absorbed=()).nodes if own else []
        return own.difference(*map(names_in, others))

    @property
    def has_constant(self) -> bool:
        """Whether the ones are in the model, as the intercept or among absorbed factors."""
        return self.intercept or bool(self.absorbed)

    @property
    def labels(self) -> list[str]:
        return [":".join(term) for term in self.terms]

    @property
    def predictors(self) -> str:
        """The right side, up to any bar."""
        parts = (self.labels or ["1"]) if self.has_constant else ["0", *self.labels]
        return " + ".join([*parts, *map(spell, self.offsets)])

    @property
    def text(self) -> str:
        bar = f" | {' + '.join(self.absorbed_labels)}" if self.absorbed else ""
        return f"{spell(self.response)} ~ {self.predictors}{bar}"

    def with_absorbed(self, absorbed: tuple[Absorbed, ...]) -> "Terms":
        return replace(self, intercept=False, absorbed=absorbed) if absorbed else self


def expand(formula: Formula, dot: Sequence[str]) -> Terms:
    """Write a model formula out, with `.` standing for the columns in `dot`."""
    if formula.response is None:
        raise formula.predictors.place.error("The formula needs a response, as in 'y ~ x1 + x2'.")
    predictors, after = at_bar(formula.predictors)
    absorbed = () if after is None else absorbed_factors(after)
    keys = [node for factor in absorbed for node in keyed_by(factor) if isinstance(node, Name)]
    own = {*names_in(formula.response), *(node.name for node in keys)}
    columns = [name for name in dot if name not in own]
    algebra = _Algebra(lambda place: [Name(place, name) for name in columns])
    return algebra.finish(formula.response, algebra.terms(predictors)).with_absorbed(absorbed)


def update(old: Terms, text: str) -> Terms:
    """R's `update`: on either side of the new formula, `.` is that side of the old one."""
    new, before = parse(text), parse(old.predictors).predictors
    predictors, after = at_bar(new.predictors)
    absorbed = old.absorbed if after is None else absorbed_factors(after, old.absorbed)
    algebra = _Algebra(lambda _: [before])
    response = old.response
    if new.response is not None:
        pieces, position = [], new.response.place.start
        for dot in (node.place for node in walk(new.response) if isinstance(node, Dot)):
            bare = isinstance(response, Name | Call) or isinstance(new.response, Dot)
            pieces += [
                text[position : dot.start],
                ("{}" if bare else "({})").format(spell(response)),
            ]
            position = dot.stop
        response = parse("".join([*pieces, text[position : new.response.place.stop]])).predictors
    return algebra.finish(response, algebra.terms(predictors)).with_absorbed(absorbed)


def find_terms(model: Terms, given: str | Iterable[str], role: str) -> list[int]:
    """The positions in `model` of the terms that texts name: `x`, `b:a`, `a * b`, a formula."""
    positions = {frozenset(term): index for index, term in enumerate(model.terms)}
    algebra = _Algebra(lambda _: [parse(model.predictors).predictors])
    found = []
    for text in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        bare = frozenset([quote_name(str(text))])  # a column's name needs no back-ticks here
        for term in [bare] if bare in positions else algebra.terms(parse(text).predictors):
            label = ":".join(name for name in algebra.variables if name in term)
            if term in positions:
                found.append(positions[term])
            elif label in model.absorbed_labels:
                raise FormulaError(
                    f"{role} names {label}, which is absorbed, and so in every model."
                )
            elif label not in map(spell, model.offsets):
                raise FormulaError(
                    f"{role} names '{label}', which is not a term of the formula. "
                    + suggestion(label, model.labels)
                )
    return list(dict.fromkeys(found))


def margins(terms: Sequence[Term]) -> list[set[int]]:
    """For each term, the positions of the other terms that it contains."""
    holding: dict[str, set[int]] = {}
    for index, term in enumerate(terms):
        for variable in term:
            holding.setdefault(variable, set()).add(index)
    contained: list[set[int]] = [set() for _ in terms]
    for index, term in enumerate(terms):
        for larger in set.intersection(*(holding[variable] for variable in term)) - {index}:
            contained[larger].add(index)
    return contained


def _check_not_a_power(chain: Chain) -> None:
    """R crosses the lone term of `age^2` with itself, which silently gives `age`."""
    operator, exponent = chain.rest[0]
    if operator != "^" or not isinstance(exponent, Number) or exponent.value == 1:
        return
    base = chain.first.inner if isinstance(chain.first, Bracket) else chain.first
    # A dot or a sum of terms asks for crossing, even where it comes to one term.
    summed = isinstance(base, Chain) and all(
        sign == "+" and not isinstance(term, Number) for sign, term in base.rest
    )
    if not (summed or any(isinstance(part, Dot) for part in walk(base))):
        raise chain.place.error(
            f"'^' crosses terms, so {spell(chain)} would not be a power. Write I({spell(chain)})."
        )


class _Algebra:
    def __init__(self, dot: Callable[[Place], list[Node]]) -> None:
        self.dot = dot
        self.variables: dict[str, Node] = {}
        self.intercept = True
        self.work = 0

    def finish(self, response: Node, found: _Terms) -> Terms:
        order = {label: index for index, label in enumerate([spell(response), *self.variables])}
        terms, offsets = [], []
        for members in sorted(found, key=len):
            term = tuple(sorted(members, key=order.__getitem__))
            nodes = [self.variables[label] for label in term]
            fixed = [n for n in nodes if isinstance(n, Call) and n.function == "offset"]
            if fixed and len(term) > 1:
                raise fixed[0].place.error("An offset cannot be part of an interaction.")
            if fixed:
                offsets.append(fixed[0])
            elif term != (spell(response),):
                terms.append(term)
        used = {label for term in terms for label in term}
        variables = {label: node for label, node in self.variables.items() if label in used}
        used |= {spell(node) for node in [response, *offsets]}
        removed = tuple(node for label, node in self.variables.items() if label not in used)
        return Terms(response, variables, tuple(terms), self.intercept, tuple(offsets), removed)

    def terms(self, node: Node, adding: bool = True) -> _Terms:
        match node:
            case Call(function="c"):
                sign = "+" if adding else "-"
                items = (
                    quote_name(n.value) if isinstance(n, Text) else spell(n) for n in children(node)
                )
                raise node.place.error(
                    "c() joins values, and is not a list of terms. Give each term its own sign: "
                    + (" ".join(f"{sign} {item}" for item in items) or f"{sign} a {sign} b")
                )
            case Name() | Call():
                label = spell(node)
                self.variables.setdefault(label, node)
                return {frozenset([label]): None}
            case Dot():
                parts = (term for part in self.dot(node.place) for term in self.terms(part, adding))
                return self.collect(parts, node)
            case Number(value=0 | 1):
                self.intercept = bool(node.value) == adding
                return {}
            case Bracket(inner=inner) | Unary(operator="+", operand=inner):
                return self.terms(inner, adding)
            case Unary(operator="-"):
                self.terms(node.operand, not adding)
                return {}
            case Chain(rest=(("+" | "-" | "*" | "/" | ":" | "^" | "%in%", _), *_)):
                result = self.terms(node.first, adding)
                if len(result) == 1:
                    _check_not_a_power(node)
                for operator, operand in node.rest:
                    result = self.combine(result, operator, operand, adding)
                return result
            case Chain(rest=(("|", right), *_)):
                groups = map(quote_name, names_in(right) or ["g"])
                raise node.place.error(
                    "In brackets '|' asks for random effects, which lmpick does not fit. For a "
                    f"fixed effect of each group, end the formula with '| {' + '.join(groups)}'. "
                    "A logical 'or' goes inside I()."
                )
            case Text():
                raise node.place.error(
                    f"Text cannot be a term. For the column, write {quote_name(node.value)}."
                )
        raise node.place.error(
            "This cannot be a term. Arithmetic and comparisons go inside I(), as in I(2 * x); "
            "a column with such a name goes between back-ticks."
        )

    def combine(self, left: _Terms, operator: str, operand: Node, adding: bool) -> _Terms:
        if operator == "^":
            return self.power(left, operand)
        right = self.terms(operand, adding != (operator == "-"))
        if operator == "+":
            return self.collect(right, operand, left)
        if operator == "-":
            for term in right:
                left.pop(term, None)
            return left
        if not (left and right) or operator in ("%%", "%/%"):
            raise operand.place.error(
                f"'{operator}' needs a term on each side. Arithmetic goes inside I()."
            )
        if operator == "%in%":
            return self.product(left, [frozenset().union(*right)], operand)
        if operator == "/":
            nested = self.product([frozenset().union(*left)], right, operand)
            return self.collect(nested, operand, left)
        product = self.product(left, right, operand)
        return product if operator == ":" else self.collect(right | product, operand, left)

    def power(self, base: _Terms, exponent: Node) -> _Terms:
        if not (isinstance(exponent, Number) and exponent.value.is_integer() and exponent.value):
            raise exponent.place.error(
                "'^' crosses terms and takes a whole number. For a power, write I(x^0.5)."
            )
        result = base
        for _ in range(int(exponent.value) - 1):
            result, before = self.product(base, result, exponent), result
            if list(result) == list(before):
                break
        return result

    def product(
        self, left: Iterable[frozenset[str]], right: Iterable[frozenset[str]], node: Node
    ) -> _Terms:
        return self.collect((one | other for one in left for other in right), node)

    def collect(
        self, terms: Iterable[frozenset[str]], node: Node, into: _Terms | None = None
    ) -> _Terms:
        into = {} if into is None else into
        for term in terms:
            into[term] = None
            self.work += 5 + len(term)
            if len(into) > MAX_COLUMNS or self.work > MAX_WORK:
                raise node.place.error(
                    f"The formula expands to too many terms; the limit is {MAX_COLUMNS:,} columns."
                )
        return into

"""What a formula's expression is, once written out: a number, several columns, or a factor."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from lmpick.arrays import Floats
from lmpick.design.values import number_of
from lmpick.show.export.expressions import Expression, Outcomes


@dataclass(frozen=True)
class BasisCurve:
    """The columns of `poly` or a spline. A sum of them is far shorter than they are one by one."""

    combined: Callable[[Floats], Expression]


@dataclass(frozen=True)
class Levelled:
    """A factor. It never takes the form of text: it only picks among numbers."""

    pick: Callable[[Outcomes], Expression]
    column: str | None = None  # if it is a text column, as it stands

    def filled(self, level: str) -> "Levelled":
        return Levelled(lambda outcomes: self.pick(replace(outcomes, missing=outcomes.of(level))))

    def renamed(self, names: Mapping[str, str], *, drop_others: bool) -> "Levelled":
        def pick(outcomes: Outcomes) -> Expression:
            own = {level: outcomes.of(name) for level, name in names.items()}
            other = outcomes.missing if drop_others else outcomes.other
            return self.pick(Outcomes(own, other, outcomes.missing))

        return Levelled(pick)


Written = Expression | BasisCurve | Levelled


def levels_of_number(x: Expression, kind: str) -> Levelled:
    language = x.language

    def pick(outcomes: Outcomes) -> Expression:
        if kind == "logical":
            found = language.choose(x.truth, outcomes.of("TRUE"), outcomes.of("FALSE"))
            plain = outcomes.missing.text == language.missing_text
        else:
            keyed = ((number_of(level, kind), value) for level, value in outcomes.by_level.items())
            cases = {key: value for key, value in keyed if key is not None}
            found = language.by_number(x, cases, outcomes.other)
            plain = outcomes.missing.text == outcomes.other.text == language.missing_text
        return found if plain else language.choose(language.is_missing(x), outcomes.missing, found)

    return Levelled(pick)


def named_numbers(x: Expression, names: Mapping[int, str]) -> Levelled:
    by_label = {str(number): name for number, name in names.items()}
    return levels_of_number(x, "number").renamed(by_label, drop_others=True)

"""The constraints of a search: which terms move together, need one another, or must stay."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lmpick.errors import OptionError
from lmpick.formula.terms import Terms, find_terms, margins
from lmpick.search.methods import METHODS
from lmpick.search.options import SearchOptions
from lmpick.selection.curves import straight_terms


@dataclass(frozen=True)
class Units:
    """What moves in a search: a term, or a group of them, in the order written."""

    names: tuple[str, ...]
    terms: tuple[tuple[int, ...], ...]  # positions in the formula
    needs: tuple[frozenset[int], ...]
    forced: frozenset[int]
    start: tuple[int, ...]

    def positions(self, units: Iterable[int]) -> list[int]:
        return [term for unit in units for term in self.terms[unit]]


def units_of(model: Terms, options: SearchOptions) -> Units:
    labels, contained = model.labels, margins(model.terms)
    groups = _groups(model, options)
    # A term brings along its margins and its group, and whatever those bring.
    brings = [inner | {term} for term, inner in enumerate(contained)]
    for bent, straight in straight_terms(model).items():
        brings[bent].update({straight} - {-1})
    for members in groups.values():
        for term in members:
            brings[term].update(members)

    def named(names: Sequence[str], option: str) -> list[int]:
        members = [term for name in names for term in groups.get(name, [])]
        return members + find_terms(model, [name for name in names if name not in groups], option)

    for name, needed in options.needs.items():
        for term in named([name], "needs"):
            brings[term].update(named(needed, "needs"))
    for term, brought in enumerate(brings if groups or options.needs else []):
        while extra := set().union(*(brings[other] for other in brought)) - brought:
            brings[term] |= extra
    # Terms that bring each other cannot move apart, even if they are in different groups.
    together = [tuple(sorted(o for o in found if t in brings[o])) for t, found in enumerate(brings)]
    terms = tuple(dict.fromkeys(together))
    unit_of = {term: unit for unit, members in enumerate(terms) for term in members}
    group_of = {term: name for name, members in groups.items() for term in members}

    def closure(positions: Iterable[int]) -> frozenset[int]:
        return frozenset(unit_of[other] for term in positions for other in brings[term])

    forced = closure(named(options.include, "include"))
    if options.start == "full" or (options.start is None and METHODS[options.method].starts_full):
        start = frozenset(range(len(terms)))
    else:
        start = forced | closure(find_terms(model, options.start or [], "start"))
    return Units(
        tuple(" + ".join(dict.fromkeys(group_of.get(t, labels[t]) for t in own)) for own in terms),
        terms,
        tuple(closure(members) - {unit} for unit, members in enumerate(terms)),
        forced,
        tuple(sorted(start)),
    )


def _groups(model: Terms, options: SearchOptions) -> dict[str, list[int]]:
    labels, groups = model.labels, {}
    owner: dict[int, str] = {}
    for name, given in options.groups.items():
        groups[name] = find_terms(model, given, f"The group {name}")
        if not groups[name]:
            raise OptionError(f"The group {name} has no terms.")
        if name in labels and labels.index(name) not in groups[name]:
            raise OptionError(f"The group {name} has the name of a term outside it. Rename it.")
        for term in groups[name]:
            if owner.setdefault(term, name) != name:
                raise OptionError(f"{labels[term]} is in two groups, {owner[term]} and {name}.")
    return groups

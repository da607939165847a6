"""Random problems for the exact search, and plain enumeration to check it by."""

import itertools
from dataclasses import replace

import numpy as np

from lmpick.search.criteria import ScoreInputs, criterion_of
from lmpick.search.press import Press, RawRows
from lmpick.search.problem import Problem, Subset, best_first, tie_width


class Case:
    """A problem together with its rows, which the search never sees."""

    def __init__(self, x, y, widths=None, needs=None, forced=(), max_size=None, weights=None):
        n, p = x.shape
        weights = np.ones(n) if weights is None else weights
        self.root = np.sqrt(weights)
        both = np.column_stack([x, y])
        centred = (both - np.average(both, axis=0, weights=weights)) * self.root[:, None]
        centred[:, np.ptp(both, axis=0) == 0] = 0
        lengths = np.linalg.norm(centred[:, :-1], axis=0)
        self.x, self.y = centred[:, :-1] / np.where(lengths > 0, lengths, 1), centred[:, -1]
        edges = np.cumsum([0, *([1] * p if widths is None else widths)]).tolist()
        units = tuple(tuple(range(*pair)) for pair in itertools.pairwise(edges))
        self.problem = Problem(
            matrix=np.linalg.qr(np.column_stack([self.x, self.y]), mode="r"),
            tolerances=np.full(p, 1e-10),
            n=n,
            intercept=True,
            exact_rss=max(1e-20 * float(self.y @ self.y), 1e-300),
            units=units,
            needs=tuple(frozenset((needs or {}).get(unit, ())) for unit in range(len(units))),
            forced=frozenset(forced),
            max_size=p if max_size is None else max_size,
        )

    def fit(self, units):
        """RSS, rank and PRESS from the rows, by an SVD that shares nothing with the search."""
        basis, values, _ = np.linalg.svd(self.x[:, self.problem.columns(units)], False)
        basis = basis[:, values > 1e-11]
        residuals = self.y - basis @ (basis.T @ self.y)
        one_less_leverage = 1 - (basis**2).sum(axis=1) - self.root**2 / (self.root @ self.root)
        press = (
            np.sum((residuals / one_less_leverage) ** 2)
            if one_less_leverage.min() > 1e-10
            else np.inf
        )
        exact = self.problem.exact_rss
        return max(residuals @ residuals, exact), basis.shape[1], max(float(press), exact)

    def criterion(self, name):
        variance = max(float(self.y @ self.y), 1e-200) / self.problem.n / 4
        rows = np.column_stack([self.x, self.y])
        raw = RawRows(rows, np.ones(len(rows)), None, np.ones(rows.shape[1]))
        press = Press(self.problem, rows, self.root**2 / (self.root @ self.root), raw)
        return criterion_of(name).scores(ScoreInputs(self.problem, variance, press))


def admissible_units(problem):
    """The sets of units that hold the forced ones and all that they need, the smallest first."""
    free = [unit for unit in range(len(problem.units)) if unit not in problem.forced]
    for count in range(len(free) + 1):
        for chosen in itertools.combinations(free, count):
            held = problem.forced.union(chosen)
            if all(problem.needs[unit] <= held for unit in chosen):
                yield tuple(sorted(held))


def enumerate_all(case, criterion, *, by_measure=False):
    """Every admissible model, fitted on the rows or else as the problem itself measures it.

    A model that could drop a unit and keep its size is left out.
    """
    problem = case.problem
    subsets, sizes = [], {}
    for units in admissible_units(problem):
        held = frozenset(units)
        rss, size, press = (*problem.measure(units), None) if by_measure else case.fit(units)
        score = press if criterion.from_rows else float(criterion.score(rss, size))
        sizes[held] = size
        padded = any(sizes.get(held - {unit}, -1) >= size for unit in units)
        if size <= problem.max_size and np.isfinite(score) and not padded:
            fit = press if criterion.from_rows else rss
            width = tie_width(criterion.slope[size], fit, criterion.logarithmic)
            subsets.append(Subset(units, size, rss, score, width))
    return subsets


def leading(subsets, top, each_size):
    if not each_size:
        return best_first(subsets)[:top]
    sizes = sorted({subset.size for subset in subsets})
    return [m for size in sizes for m in best_first(s for s in subsets if s.size == size)[:top]]


def random_case(rng, *, dependent=False, condition=None, wide=False, exact=False, units=(2, 10)):
    count = int(rng.integers(*units))
    widths = rng.choice([1, 1, 1, 2, 3], count) if rng.random() < 0.6 else np.ones(count, int)
    p = int(widths.sum())
    n = max(4, p // 2 + 1) if wide else p + int(rng.integers(4, 60))
    x = rng.standard_normal((n, p)) + rng.choice([0, 0.7, 3]) * rng.standard_normal((n, 1))
    if condition:
        left, _, right = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
        values = np.geomspace(1, 1 / condition, p)
        if rng.random() < 0.5:
            values[: -int(rng.integers(1, 3))] = 1
        x = left * values @ right
    for _ in range(rng.integers(1, 5) if dependent else 0):
        target, *sources = rng.permutation(p)[: rng.integers(1, 5)]
        x[:, target] = x[:, sources] @ rng.choice([-1.0, 1.0, 2.0], len(sources))
    signal = (
        x / np.maximum(x.std(axis=0), 1e-300) @ (rng.standard_normal(p) * (rng.random(p) < 0.4))
    )
    # In a near-exact fit, rounding alone would part models with the same span.
    noise = 0 if exact else rng.choice([0.3, 1, 1, 3] if dependent or wide else [1e-5, 0.3, 1, 3])
    y = signal + noise * rng.standard_normal(n)

    needs = {unit: set() for unit in range(count)}
    order = rng.permutation(count).tolist()
    for place, unit in enumerate(order if rng.random() < 0.5 else []):
        for margin in order[:place]:
            needs[unit] |= {margin} | needs[margin] if rng.random() < 0.2 else set()
    forced = {order[1]} | needs[order[1]] if rng.random() < 0.3 else set()
    weights = rng.uniform(0.2, 3, n) if rng.random() < 0.3 else None
    case = Case(x, y, widths, needs, forced, weights=weights)
    if wide or rng.random() < 0.3:
        limit = int(rng.integers(0, n - 1 if wide else p))
        least = case.problem.measure(sorted(forced))[1]
        case.problem = replace(case.problem, max_size=max(limit, least))
    return case


def correlated(seed, n, p, rho, active, sigma):
    """Columns in an autoregressive chain, a few of which make the response."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, p))
    for column in range(1, p):
        x[:, column] = rho * x[:, column - 1] + np.sqrt(1 - rho**2) * x[:, column]
    return x, x[:, rng.choice(p, active, replace=False)].sum(axis=1) + sigma * rng.standard_normal(
        n
    )

"""Random logistic and count problems for the exact search, and plain enumeration to check it by."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, xlogy
from subset_cases import Case, admissible_units, correlated, leading, random_case

from lmpick.search.criteria import Score
from lmpick.search.exact.glm.search import best_by_deviance
from lmpick.search.loss import Loss
from lmpick.search.problem import Subset

BLUR = 1e-7  # how far the two ways of fitting may differ in a deviance
LOSSES = ["binary", "trials", "poisson", "negative binomial"]
KINDS = {
    "plain": {},
    "separated": {"separated": True},
    "dependent": {"dependent": True},
    "separated and dependent": {"separated": True, "dependent": True},
    "few rows": {"rows": 1.5},
    "wide": {"rows": 0.6, "dependent": True},
    "condition 1e4": {"condition": 1e4},
    "condition 1e7": {"condition": 1e7},
    "far rows": {"tails": 1.5},
    "repeated rows": {"repeated": True},
}


def deviances(loss, eta):
    """Of each row of `eta`, by the textbook's formula."""
    y, m = loss.successes, loss.trials
    if loss.poisson:
        parts = xlogy(y, y / m) - y * eta - y + m * np.exp(np.minimum(eta, 600))
    else:
        parts = xlogy(y, y / m) + xlogy(m - y, 1 - y / m)
        parts = parts + y * np.logaddexp(0, -eta) + (m - y) * np.logaddexp(0, eta)
    return 2 * parts.sum(axis=-1)


def least_deviances(loss, bases):
    """The infimum for each of a stack of orthonormal bases, by Newton's method with halving."""
    y, m = loss.successes, loss.trials
    eta = np.tile(loss.offset, (len(bases), 1))
    least, going = deviances(loss, eta), np.arange(len(bases))
    for _ in range(1000):
        x, now = bases[going], eta[going]
        mean = m * (np.exp(now) if loss.poisson else expit(now))
        weights = mean if loss.poisson else mean * expit(-now)
        hessians = (x * weights[..., None]).mT @ x + 1e-13 * np.eye(x.shape[2])
        move = (x @ np.linalg.solve(hessians, x.mT @ (y - mean)[..., None]))[..., 0]
        gains = ((y - mean) * move).sum(axis=1)
        for _ in range(60):
            reached = deviances(loss, now + move)
            if not (worse := reached > least[going] + 1e-11).any():
                break
            move[worse] /= 2
        eta[going], least[going] = now + move, reached
        if not len(going := going[np.abs(gains) > 1e-11]):
            break
    return np.where(least > BLUR, least, 0.0)


class DevianceCase:
    tie_width = 2e-9

    def __init__(self, problem, x, loss, penalty):
        self.problem, self.x, self.loss, self.penalty = problem, x, loss, penalty

    def fit(self, models):
        """The deviance and the size of each, by an SVD that shares nothing with the search."""
        x, ones = self.x, np.ones((len(self.x), int(self.problem.intercept)))
        if self.problem.intercept:
            x = (x - x.mean(axis=0)) * (np.ptp(x, axis=0) > 0)
        x = x / np.maximum(np.linalg.norm(x, axis=0), 1e-300)
        bases = []
        for units in models:
            basis, values, _ = np.linalg.svd(x[:, self.problem.columns(units)], False)
            bases.append(np.hstack([ones / np.sqrt(len(x)), basis[:, values > 1e-11]]))
        ranks, least = np.array([basis.shape[1] for basis in bases]), np.zeros(len(bases))
        for rank in np.unique(ranks):
            alike = np.flatnonzero(ranks == rank)
            least[alike] = least_deviances(self.loss, np.array([bases[i] for i in alike]))
        return least, ranks - ones.shape[1]

    def size(self, units):
        columns = self.problem.matrix[:, self.problem.columns(units)]
        return np.linalg.matrix_rank(columns, 1e-11) if columns.size else 0

    def has_idle_unit(self, units, size):
        needed = frozenset().union(*(self.problem.needs[unit] for unit in units))
        return any(self.size(set(units) - {unit}) >= size for unit in set(units) - needed)

    def subset(self, units, deviance, size):
        return Subset(units, int(size), deviance, deviance + self.penalty[size], self.tie_width)

    def enumerate_all(self):
        """Every admissible model, but those that could drop a unit and keep their size."""
        problem, models = self.problem, list(admissible_units(self.problem))
        least, sizes = self.fit(models)
        size_of = dict(zip(map(frozenset, models), sizes, strict=True))
        return [
            self.subset(units, deviance, size)
            for units, deviance, size in zip(models, least, sizes, strict=True)
            if size <= problem.max_size
            and np.isfinite(self.penalty[size])
            and all(size_of.get(frozenset(units) - {unit}, -1) < size for unit in units)
        ]

    def search(self, **options):
        score = Score("deviance", np.ones(len(self.penalty)), self.penalty)
        return best_by_deviance(self.problem, self.x, self.loss, score, **options)


def draw_loss(rng, name, eta):
    """A response from this linear predictor, with prior weights and an offset now and then."""
    n = len(eta)
    weights = rng.uniform(0.2, 3, n) if rng.random() < 0.3 else np.ones(n)
    offset = rng.normal(size=n) / 2 if rng.random() < 0.3 else np.zeros(n)
    trials, mean = np.ones(n), np.exp(np.minimum(eta / 2 + offset, 6))
    if name == "poisson":
        y = rng.poisson(mean)
    elif name == "negative binomial":
        theta = rng.choice([0.5, 3.0, 1e3])
        y = rng.negative_binomial(theta, theta / (theta + mean))
        trials, offset = y + theta, offset - np.log(theta)
    else:
        trials = rng.integers(1, 2 if name == "binary" else 12, n)
        y = rng.binomial(trials, expit(eta + offset))
    return Loss(weights * y, weights * trials, offset, poisson=name == "poisson")


def random_deviance_case(
    rng,
    name,
    *,
    separated=False,
    dependent=False,
    condition=None,
    repeated=False,
    rows=6,
    tails=None,
    units=(2, 9),
):
    problem = random_case(rng, units=units).problem
    p = problem.matrix.shape[1] - 1
    n = int(rows * p) + int(rng.integers(3, 4 + 10 * rows))
    x = rng.standard_t(tails or 100, (n, p)) + rng.choice([0, 0.7, 3]) * rng.normal(size=(n, 1))
    if condition:
        left, values, right = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
        values[-int(rng.integers(1, 3)) :] /= condition
        x = left * values @ right
    if repeated:  # from three distinct rows, which is fewer than the columns, to a third of all
        x = x[np.arange(n) % rng.integers(3, 4 + n // rng.choice([3, 10]))]
    eta = x / x.std(axis=0) @ (rng.normal(size=p) * (rng.random(p) < 0.5)) + rng.normal()
    loss = draw_loss(rng, name, eta * rng.choice([0.3, 1, 2]))
    # Indicators of a few rows with no successes, or of all the others, or a difference that is one.
    for target in rng.permutation(p)[: rng.integers(1, 4) if separated else 0]:
        marked = (loss.successes == 0) * (rng.random(n) < 0.2) * 1.0
        x[:, target] = [marked, 1 - marked, marked * rng.random(n) + x[:, target - 1]][
            rng.integers(3)
        ]
    for _ in range(rng.integers(1, 4) if dependent else 0):
        target, *sources = rng.permutation(p)[: rng.integers(1, 5)]
        x[:, target] = x[:, sources] @ rng.choice([-1.0, 1.0, 2.0], len(sources))
    sizes = np.arange(p + 1.0)
    corrected = np.where(sizes < n - 2, 2 * sizes * n / np.maximum(n - sizes - 2, 1), np.inf)
    penalty = [2 * sizes, np.log(n) * sizes, 0.5 * sizes, 0 * sizes, corrected][rng.integers(5)]
    problem = replace(problem, n=n, intercept=bool(rng.random() < 0.9))
    case = DevianceCase(problem, x, loss, penalty)
    if repeated:  # separated models often tie exactly, and the fits here leave them 1e-8 apart
        case.tie_width = 2e-8
    forced = case.fit([sorted(problem.forced)])[1][0]
    case.problem = replace(problem, max_size=int(max(min(problem.max_size, n - 2), forced)))
    return case


def deep_case(seed, units):
    """Many free units, weak effects, and by turns factors, needs, rare columns and a dependence."""
    rng = np.random.default_rng([seed, units])
    widths = rng.choice([1, 1, 1, 2], units) if seed % 3 == 1 else np.ones(units, int)
    n, p = int(rng.choice([100, 200])), int(widths.sum())
    x, signal = correlated(seed, n, p, rng.choice([0, 0.5, 0.9]), 8, 0)
    loss = draw_loss(rng, LOSSES[seed % len(LOSSES)], 1.5 * signal / signal.std() - 0.5)
    if seed % 2:
        x[:, :4] = rng.exponential(size=(n, 4)) * (rng.random((n, 4)) < 0.04)
    if seed % 5 == 2:
        x[:, -1] = x[:, -2] - x[:, -3]
    needs = {unit: {int(rng.integers(5))} for unit in range(9, units)} if seed % 3 == 2 else {}
    problem = Case(x, signal, widths, needs).problem
    return DevianceCase(problem, x, loss, rng.choice([2, np.log(n)]) * np.arange(p + 1.0))


def leading_by_monotonicity(case, top):
    """What enumeration gives, with no bound but that dropping a unit never lowers the deviance."""
    problem, found = case.problem, {}
    every = tuple(range(len(problem.units)))
    least, _ = case.fit([tuple(u for u in every if u != unit) for unit in every])
    cut, open_nodes = np.inf, [((), tuple(np.argsort(-least).tolist()))]  # fixed and free units
    while open_nodes:
        nodes, open_nodes = open_nodes[-200:], open_nodes[:-200]
        deviances, sizes = case.fit([fixed + free for fixed, free in nodes])
        for (fixed, free), deviance, size in zip(nodes, deviances, sizes, strict=True):
            units = tuple(sorted(fixed + free))
            if deviance + case.penalty[size] <= cut and not case.has_idle_unit(units, size):
                found[units] = case.subset(units, deviance, size)
                if len(found) >= top:
                    cut = sorted(model.score for model in found.values())[top - 1] + BLUR
            for place, unit in enumerate(free):
                kept = fixed + free[:place]
                if deviance + case.penalty[case.size(kept)] > cut:
                    break
                if not any(unit in problem.needs[other] for other in kept):
                    rest = tuple(u for u in free[place + 1 :] if unit not in problem.needs[u])
                    open_nodes.append((kept, rest))
    return leading(found.values(), top, each_size=False)


def assert_finds(proof, expected, blur=BLUR):
    assert (proof.optimal, proof.gap) == (True, 0)
    assert [(m.units, m.size) for m in proof.models] == [(m.units, m.size) for m in expected]
    found, wanted = ([model.rss for model in models] for models in (proof.models, expected))
    np.testing.assert_allclose(found, wanted, rtol=0, atol=blur)


def check_random_deviance_case(kind, seed, **shape):
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    case = random_deviance_case(rng, LOSSES[seed % len(LOSSES)], **KINDS[kind], **shape)
    options = {"top": int(rng.choice([1, 1, 2, 5, 12])), "each_size": bool(rng.random() < 0.4)}
    expected = leading(case.enumerate_all(), **options)
    # Each way of fitting errs by the condition number times its rounding.
    blur = max(BLUR, 1e-12 * KINDS[kind].get("condition", 0))
    for eager in (False, True):
        assert_finds(case.search(eager=eager, **options), expected, blur)

"""A simulated study with every kind of response, and seeded random models of it."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.testing import assert_allclose
from scipy.special import expit

import lmpick as lp


def close(found, expected):
    assert_allclose(np.array(found, float), np.array(expected, float), rtol=1e-6, atol=1e-9)


def study(n=400, seed=22):
    rng = np.random.default_rng(seed)
    x, z, u = rng.normal(3, 1, n), rng.normal(size=n), rng.normal(size=n)
    a, b = rng.choice(["lo", "mid", "top"], n), rng.choice(["u", "v"], n)
    eta = 0.5 * (x - 3) - 0.4 * z + 0.6 * (a == "top") + 0.3 * (b == "u") * z
    trials, years = rng.integers(1, 9, n), rng.uniform(0.5, 4, n)
    won, event = rng.binomial(trials, expit(eta)), rng.random(n) < expit(eta - 0.3)
    mean = years * np.exp(0.5 * eta)
    return pl.DataFrame(
        {"x": x, "z": z, "u": u, "total": x + 2 * z, "a": a, "b": b, "years": years}
        | {"w": rng.integers(1, 4, n), "firm": rng.integers(0, 40, n), "trials": trials}
        | {"event": event.astype(int), "status": np.where(event, "yes", "no")}
        | {"won": won, "lost": trials - won, "share": won / trials}
        | {"count": rng.poisson(mean), "spread": rng.negative_binomial(2, 2 / (2 + mean))}
    )


@dataclass(frozen=True)
class Case:
    formula: str
    family: str
    weights: str | None

    def fit(self, data, **options):
        return lp.fit(self.formula, data, family=self.family, weights=self.weights, **options)

    @property
    def in_r(self):
        given = f"{self.formula}, data = d, control = tight"
        given += f", weights = {self.weights}" if self.weights else ""
        if self.family == "negative_binomial":
            return f"suppressWarnings(glm.nb({given}))"
        return f"glm({given}, family = {self.family})"


RESPONSES = [
    ("event", "binomial", [None, "w"]),
    ("status", "binomial", [None]),
    ("cbind(won, lost)", "binomial", [None, "w"]),
    ("share", "binomial", ["trials"]),
    ("count", "poisson", [None, "w"]),
    ("spread", "negative_binomial", [None, "w"]),
]
TERMS = ["x", "z", "u", "a", "b * z", "a * b", "ns(years, 3)", "poly(u, 2)", "I(x^2)", "a:x + x"]


def random_cases(count, seed=0):
    rng = np.random.default_rng(seed)
    for number in range(count):
        response, family, weights = RESPONSES[number % len(RESPONSES)]
        terms = list(rng.choice(TERMS, rng.integers(2, 5), replace=False))
        terms = [term for term in terms if not (term == "u" and "poly(u, 2)" in terms)]
        terms += ["offset(log(years))"] * rng.integers(2)
        yield Case(f"{response} ~ {' + '.join(terms)}", family, weights[rng.integers(len(weights))])

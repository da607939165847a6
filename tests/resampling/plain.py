"""Simulated data, and validation done by hand with one `select` and `predict` for each fold."""

import numpy as np
import polars as pl

import lmpick as lp


def simulated(n=90, seed=3, gaps=False):
    rng = np.random.default_rng(seed)
    a, b, c, d = rng.standard_normal((4, n))
    f = rng.permutation(n) % 3
    frame = pl.DataFrame(
        {
            "a": a,
            "b": b + 0.8 * a,
            "c": c + 5,
            "d": d,
            "f": np.array(["p", "q", "r"])[f],
            "w": rng.uniform(0.5, 3, n),
            "site": rng.permutation(n) % 12,
            "y": 2 + a + 0.3 * b + 0.2 * c + 0.3 * (f == 1) * (1 + a) + rng.standard_normal(n),
        }
    )
    if gaps:
        holes = {name: pl.Series(rng.random(n) < 0.1) for name in ("c", "d", "y")}
        frame = frame.with_columns(pl.when(~hole).then(name) for name, hole in holes.items())
    return frame


def held_out_errors(formula, data, held_out, models, response=None, **options):
    """For each fold its rows, and their errors under each of `models(selection, training)`."""
    found = []
    for _, fold in held_out.sort("repeat", "fold").group_by("repeat", "fold", maintain_order=True):
        rows = fold["row"].to_numpy()
        training = data.filter(~np.isin(np.arange(len(data)), rows))
        truth = data["y"].to_numpy() if response is None else response(data, training)
        fits = models(lp.select(formula, training, **options), training)
        errors = [truth[rows] - fit.predict(data[rows])["fit"].to_numpy() for fit in fits]
        found.append((rows, np.array(errors)))
    return found


def pooled(found, weights=None):
    """The root mean square and the mean absolute error of each model."""
    rows, errors = (np.concatenate(part, axis=-1) for part in zip(*found, strict=True))
    weights = None if weights is None else weights.to_numpy()[rows]
    return (
        np.sqrt(np.average(errors**2, axis=1, weights=weights)),
        np.average(np.abs(errors), axis=1, weights=weights),
    )


def numbers(table):
    return pl.DataFrame(table).select(pl.selectors.numeric()).to_numpy()

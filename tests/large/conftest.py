"""Awkward data in several files, and everything that a user can ask of them."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import lmpick as lp

ROWS = 3_600
FORMULA = "y ~ poly(x, 2) + z + clock + g + noise"
ROLES = {"weights": "w", "label": "id"}


@pytest.fixture(scope="session")
def sales(tmp_path_factory):
    """Sorted, with gaps that cost one level all its rows. The baseline is in the last file only."""
    rng = np.random.default_rng(0)
    x, z, noise, error = rng.normal(size=(4, ROWS))
    seconds, level = np.sort(rng.integers(86_400, size=ROWS)), np.arange(ROWS) * 5 // ROWS
    frame = pl.DataFrame(
        {
            "id": [f"sale {row}" for row in range(ROWS)],
            "y": x + x**2 + z + seconds / 3e4 + level + error * (1 + (x > 0)),
            "x": np.where(rng.random(ROWS) < 0.05, np.nan, x),
            "z": np.where(np.arange(ROWS) < 1_000, np.nan, z),  # no row of the first part is usable
            "clock": pl.Series((1_700_000_000 + seconds) * 10**6).cast(pl.Datetime("us")),
            "g": np.array(list("edcba"))[level],
            "noise": noise,
            "w": rng.exponential(size=ROWS) * (rng.random(ROWS) > 0.02),
        }
    ).fill_nan(None)
    folder = tmp_path_factory.mktemp("sales")
    for number, part in enumerate(frame.iter_slices(ROWS // 3)):
        part.write_parquet(folder / f"{number}.parquet")
        part.write_csv(folder / f"{number}.csv")
    return SimpleNamespace(
        frame=frame,
        folder=folder,
        formula=FORMULA,
        roles=ROLES,
        scan=lambda kind="parquet": lp.scan(folder / f"*.{kind}", batch_rows=250),
    )


@pytest.fixture(scope="session")
def answers():
    def answers(data, **where):
        fit = lp.fit(FORMULA, data, **ROLES, **where)
        selection = lp.select(
            FORMULA.replace("poly(x, 2)", "x"), data, method="forward", **ROLES, **where
        )
        description = lp.describe(data, **ROLES, **where)
        in_time = lp.fit(FORMULA, data, robust="HAC", order="noise", **ROLES, **where)
        panel = lp.fit("y ~ x | g + round(noise)", data, cluster="g", **ROLES, **where)
        return {
            "panel": panel.coefficients().drop("p"),
            "fixed_effects": panel.fixed_effects(),
            "newey_west": in_time.coefficients().select("std_error"),
            "durbin_watson": pl.DataFrame([fit.durbin_watson().statistic]),
            "future": pl.DataFrame(selection.validate(2, order="clock")),
            "coefficients": fit.coefficients().drop("p"),
            "robust": fit.coefficients(robust="HC3").select("std_error"),
            "summary": pl.DataFrame([[*fit.residual_quantiles, fit.stats.log_lik, fit.press()]]),
            "gaps": fit.gaps(),
            "influence": fit.influence(top=7),
            "predictions": pl.concat(fit.predict_batches(data)),
            "models": selection.models,
            "validation": pl.DataFrame(selection.validate(folds=3)),
            "numeric": description.numeric,
            "levels": description.categorical.select("name", "levels", "n"),
            "correlations": lp.correlations(data, **ROLES, **where).select("r", "n"),
        }

    return answers


@pytest.fixture(scope="session")
def assert_as_in_memory(sales, answers):
    expected = answers(sales.frame, threads=1)

    def check(found):
        for name, table in expected.items():
            assert found[name].schema == table.schema, name
            for column in table:
                if column.dtype.is_float():
                    # Predictions cross zero, and the null model's R² is zero.
                    floor = 1e-13 * (name in ("predictions", "validation", "future"))
                    ours = found[name][column.name]
                    np.testing.assert_allclose(ours, column, rtol=1e-10, atol=floor, err_msg=name)
                else:
                    assert found[name][column.name].equals(column), name

    return check

"""Pictures of the predictions for held-out rows."""

import numpy as np
from matplotlib.axes import Axes

from lmpick.arrays import Floats
from lmpick.errors import DataError
from lmpick.show.plots.bins import Bins, Z
from lmpick.show.plots.chart import WIDE, Chart
from lmpick.show.plots.style import BLUE, GREY, INK
from lmpick.validation.held_out import HeldOut

MOST_PREDICTIONS = 20_000
MOST_BINS, ROWS_PER_BIN = 10, 15
BARS, BAR_HEIGHT = 50, 0.12  # of the histogram of probabilities, and its share of the panel


def _predictions(found: HeldOut) -> tuple[Floats, Floats, Floats]:
    rows = found.predictions(MOST_PREDICTIONS)["observed", "predicted", "weight"].to_numpy()
    observed, predicted, weights = rows[np.isfinite(rows).all(axis=1)].T
    return observed, predicted, weights


def _sample_note(found: HeldOut) -> str:
    return "The rows are a random sample." if found.tested_rows > MOST_PREDICTIONS else ""


def calibration(found: HeldOut) -> Chart:
    family, repeats = found.scheme.sample.family, found.scheme.split.repeats
    (observed, predicted, weights), events = _predictions(found), "events" in family.offers
    count = int(np.clip(len(observed) // (ROWS_PER_BIN * repeats), 2, MOST_BINS))
    bins = Bins.by(predicted, weights, count)
    x, y = bins.means(predicted), bins.means(observed)
    variance = repeats * bins.means(weights * (observed - y[bins.of_row]) ** 2) / bins.sums()
    low, high = y - Z * np.sqrt(variance), y + Z * np.sqrt(variance)
    if events:
        low, high = _wilson(y, variance, bins.sums() / repeats)

    def draw(axes: Axes) -> None:
        if events:
            shares, edges = np.histogram(predicted, BARS, (0, predicted.max()), weights=weights)
            heights, foot = BAR_HEIGHT * shares / shares.max(), axes.get_xaxis_transform()
            axes.bar(
                edges[:-1], heights, edges[1], align="edge", color=GREY, alpha=0.5, transform=foot
            )
            top = min(1.02, 1.05 * max(predicted.max(), high.max()))
            axes.set(xlim=(-0.02 * top, top), ylim=(-1.2 * BAR_HEIGHT * top, top))
            axes.set_yticks([tick for tick in axes.get_yticks() if 0 <= tick <= top])
        else:
            axes.plot(predicted, observed, ".", color=GREY, alpha=0.3, ms=3, rasterized=True)
        axes.axline((x[0], x[0]), slope=1, color=INK, linestyle="--", linewidth=1)
        reach = np.abs([y - low, high - y])
        axes.errorbar(x, y, reach, fmt="o", color=BLUE, gid="calibration")
        what = "" if family.is_linear else f" {family.mean_name}"
        axes.set(title="Calibration", xlabel=f"Predicted{what} for a held-out row")
        axes.set_ylabel("Observed share of events" if events else "Observed")

    slope = found.table[family.calibration.name][0]
    notes = [
        f"Blue: means of {len(x)} groups of rows, with 95% intervals. Dashed: perfect calibration.",
        "Grey: where the predictions lie." if events else "",
        "" if slope is None else f"The calibration slope is {slope:z.2f}.",
        _sample_note(found),
    ]
    return Chart([draw], "", notes, (WIDE, 4.2))


def _wilson(share: Floats, variance: Floats, trials: Floats) -> tuple[Floats, Floats]:
    """For as many trials as would give this variance. A group without events has one too."""
    spread = share * (1 - share)
    inverse = np.maximum(variance / np.where(spread > 0, spread, np.inf), 1 / trials)
    middle = share + Z**2 * inverse / 2
    reach = Z * np.sqrt(spread * inverse + (Z * inverse / 2) ** 2)
    return (middle - reach) / (1 + Z**2 * inverse), (middle + reach) / (1 + Z**2 * inverse)


def roc(found: HeldOut) -> Chart:
    found.scheme.sample.family.require("events", "An ROC curve")
    observed, predicted, weights = _predictions(found)
    if not (observed.max() > 0 and observed.min() < 1):
        raise DataError("The held-out rows all have one outcome, so they give no ROC curve.")
    # Without predictors the predictions differ only between folds, so they rank nothing.
    ranked = any(trial.fits[0].size for trial in found.trials) or found.size
    ranks = np.unique(-predicted * bool(ranked), return_inverse=True)[1]
    hits, alarms = (
        np.append(0, np.bincount(ranks, own).cumsum() / own.sum())
        for own in (weights * observed, weights * (1 - observed))
    )

    def draw(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], "--", color=INK, linewidth=1)
        axes.plot(alarms, hits, color=BLUE, gid="roc")
        axes.set(title="ROC curve of the held-out rows", aspect="equal")
        axes.set(xlabel="False positive rate (1 − specificity)", xlim=(-0.02, 1.02))
        axes.set(ylabel="True positive rate (sensitivity)", ylim=(-0.02, 1.02))

    area, error = found.table["auc", "auc_se"].row(0)
    spread = "" if error is None else f", with a standard error of {error:.3f}"
    notes = ["" if area is None else f"The AUC is {area:.3f}{spread}.", "Dashed: guessing."]
    return Chart([draw], "", [*notes, _sample_note(found)], (4.6, 4.6))


PICTURES = {(HeldOut, "calibration"): calibration, (HeldOut, "roc"): roc}

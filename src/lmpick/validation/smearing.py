"""The way back to the response's own units, learned from each model's training rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lmpick.design.design import Block
from lmpick.design.response import BackTransform, SmearingSums, back_transform
from lmpick.merging import ByKey
from lmpick.passes.rows import Rows
from lmpick.validation.scoring import Trial, by_design
from lmpick.validation.splits import Split


def smeared(rows: Rows, split: Split, trials: Sequence[Trial]) -> list[Trial]:
    """The trials with their back-transforms. Duan's smearing takes one pass for each design."""
    found = list(trials)
    for design, places in by_design(trials):
        back, sums = back_transform(design), {}
        if back.curve is not None:
            own = {place: trials[place] for place in places}
            sums = rows.total(design, partial(_sums, back, split, own), "Smearing, parts").items
        for place in places:
            models = range(len(trials[place].fits))
            means = (back.smeared(sums[place, model]) if sums else back for model in models)
            found[place] = replace(trials[place], back=(back, *means))
    return found


def _sums(
    back: BackTransform, split: Split, trials: dict[int, Trial], block: Block
) -> ByKey[tuple[int, int], SmearingSums]:
    repeats = {trial.repeat for trial in trials.values() if trial.fold is not None}
    folds, found = {repeat: split.assign(block, repeat)[0] for repeat in repeats}, {}
    for place, trial in trials.items():
        own = slice(None) if trial.fold is None else split.trains(folds[trial.repeat], trial.fold)
        weights = None if block.weights is None else block.weights[own]
        y, eta = trial.predicted(block)
        for model, residuals in enumerate((y - eta)[:, own]):
            with np.errstate(over="ignore"):
                found[place, model] = back.sums(residuals, weights)
    return ByKey(found)

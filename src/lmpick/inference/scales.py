"""From the scale on which a model is linear to that of its response."""

from dataclasses import replace

import numpy as np
import polars as pl

from lmpick.design.response import BackTransform, back_transform, on_response_scale
from lmpick.model.record import Model


def way_back(model: Model, scale: str) -> BackTransform | None:
    """What undoes the link, or the response's transform; None to stay on the model's scale."""
    if not on_response_scale(scale):
        return None
    return back_transform(model.design) if model.family.is_linear else model.family.inverse_link


def way_back_for_differences(back: BackTransform) -> BackTransform | None:
    """A difference of logarithms gives a ratio. One of square roots gives nothing."""
    if back.curve is None:
        return BackTransform(replace(back.before, shift=0.0))
    if back.curve == "square" or back.after.shift:
        return None
    return BackTransform(replace(back.before, shift=0.0), "exp")


def undone(frame: pl.DataFrame, back: BackTransform | None) -> pl.DataFrame:
    """The limits are transformed, the standard error is the delta method's, and a test stays."""
    if back is None:
        return frame
    estimate, low, high = (frame[name].to_numpy() for name in ("estimate", "conf_low", "conf_high"))
    low, high = (low, high) if back.rises else (high, low)
    with np.errstate(invalid="ignore"):
        error = frame["std_error"].to_numpy() * back.stretch(estimate)
    found = {"estimate": back(estimate), "std_error": error}
    found |= {"conf_low": back(low), "conf_high": back(high)}
    return frame.with_columns(pl.Series(k, v, nan_to_null=True) for k, v in found.items())

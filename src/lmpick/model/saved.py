"""The saved-model format: versioned JSON that holds no rows and no code."""

import base64
import hashlib
import json
import os
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from lmpick.arrays import Floats
from lmpick.design import codec
from lmpick.design.design import Design
from lmpick.design.learning import checked_width
from lmpick.design.response import SmearingSums
from lmpick.design.row_counts import RowCounts
from lmpick.errors import DataError, LmpickError
from lmpick.files import PathLike, replacing
from lmpick.linalg.solve import Solution
from lmpick.linalg.triangle import Triangle
from lmpick.model.estimates import Estimates
from lmpick.model.families import FAMILIES, Family, Totals
from lmpick.model.fixed_effects import FixedEffects
from lmpick.model.lone import warn_of_lone_rows
from lmpick.model.migrations import migrated
from lmpick.model.penalised import SHARES, PenalisedModel, PenalisedSolution, Penalty, no_errors
from lmpick.model.record import Model, classical
from lmpick.model.row_summary import RowSummary
from lmpick.model.separation import Separation
from lmpick.model.typical import TypicalValues
from lmpick.model.unseen import Smaller, mapping_to
from lmpick.tables import defined

FORMAT = "lmpick model"
VERSION = 3
# The file's name for each.
SOLUTION_VECTORS = {
    "origin": "origin",
    "qty": "effects",
    "shifted": "shifted",
    "estimates": "estimates",
}
MOST_LISTED = 40_000  # numbers of a matrix; more are written as bytes, ten times as quickly


def save(model: Model, quantiles: Floats, path: PathLike) -> None:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "formula": model.design.formula.text,
        "model": _content(model, quantiles, model.smaller),
    }
    with replacing(path, model.inputs) as stream:
        stream.write(json.dumps(document | {"sha256": _digest(document)}).encode() + b"\n")
    if not isinstance(model, PenalisedModel):  # which keeps no sums of products
        warn_of_lone_rows(model)


def without_rows(model: Model, quantiles: Floats, *, for_unseen: bool) -> Model:
    """The model as it would be once saved and loaded. Only `for_unseen` levels takes more fits."""
    content = _content(model, quantiles, model.smaller if for_unseen else {})
    return _restore(json.loads(json.dumps(content)))


def _content(model: Model, quantiles: Floats, smaller: Smaller) -> dict[str, Any]:
    solution, triangle, row_counts = model.solution, model.triangle, model.row_counts
    return {
        "design": codec.to_json(model.design.trimmed()),
        "factor": {
            "n": triangle.n,
            "log_weight": triangle.log_weight,
            "origin": triangle.origin.tolist(),
            "triangle": _packed(triangle.r),
        },
        # The solution is stored, not solved again, so that no later release can change it.
        "solution": {
            "kept": solution.kept.tolist(),
            "triangle": None if _is_within(solution, triangle) else _packed(solution.triangle),
            **{key: getattr(solution, name).tolist() for name, key in SOLUTION_VECTORS.items()},
            "rss": solution.rss,
            "exact_rss": solution.exact_rss,
        },
        "rows": {
            "read": row_counts.read,
            "zero_weight": row_counts.zero_weight,
            "missing": dict(row_counts.missing),
            "only": dict(row_counts.only),
            "essential": sorted(row_counts.essential),
            "outside": row_counts.outside,
            "filled": dict(row_counts.filled),
            "singletons": row_counts.singletons,
        },
        "absorbed": _absorbed(model),
        "residual_quantiles": quantiles.tolist(),
        "row_summary": None if (summary := model.row_summary) is None else asdict(summary),
        "typical": asdict(model.typical) if model.training or model.saved_typical else None,
        "notes": model.notes,
        "searched": model.searched,
        "cut_short": model.cut_short,
        "likelihood": model.likelihood and _likelihood(model),
        "smaller": [{"terms": terms, "line": line.tolist()} for terms, line in smaller.items()],
        "family": {"name": model.family.name, **asdict(model.family)},
        "penalty": asdict(model.penalty) if isinstance(model, PenalisedModel) else None,
        "errors": _covariance(model) if model.covariance else None,
    }


def load(path: PathLike) -> Model:
    try:
        document = json.loads(Path(os.path.expanduser(path)).read_bytes())
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is damaged or is not a saved model: it is not JSON.") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{path} is not a saved lmpick model.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise DataError(
            f"{path} was saved by a newer lmpick, in format version {version}; "
            f"this one reads up to version {VERSION}. Upgrade lmpick."
        )
    if document.pop("sha256", None) != _digest(document):
        raise DataError(f"{path} is damaged: its contents do not match its checksum.")
    try:
        return _restore(migrated(document["model"], document["version"]))
    except (LmpickError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise DataError(f"{path} is damaged: its parts do not fit together.") from error


def _restore(content: dict[str, Any]) -> Model:
    design = checked_width(codec.from_json(content["design"]))
    design.encode(design.schema.no_rows())  # every expression must evaluate
    saved, width = content["factor"], design.width
    triangle = Triangle(
        _unpacked(saved["triangle"], width + 2),
        _vector(saved["origin"], width + 1),
        int(saved["n"]),
        float(saved["log_weight"]),
    )
    effects = None
    if design.formula.absorbed:
        saved = content["absorbed"]
        before = _vector(saved["lengths"], width + 1)
        triangle = replace(triangle, absorbed=int(saved["coefficients"]), unabsorbed=before)
        effects = FixedEffects.from_json(saved, len(design.formula.absorbed))
    saved, intercept = content["solution"], design.formula.intercept
    kept = np.arange(width)[np.array(saved["kept"], dtype=np.int64)]
    rank = len(kept) + intercept
    penalty = content["penalty"]
    upper = np.asfortranarray(triangle.r[:rank, :rank])
    upper = upper if saved["triangle"] is None else _unpacked(saved["triangle"], rank)
    if not (len(kept) == width if penalty else len(upper) == rank < triangle.n):
        raise ValueError("the rank is wrong")
    solution = (PenalisedSolution if penalty else Solution)(
        intercept=intercept,
        kept=kept,
        triangle=upper,
        rss=float(saved["rss"]),
        exact_rss=float(saved["exact_rss"]),
        **{
            name: _vector(saved[key], len(kept) + 1 if name == "origin" else rank)
            for name, key in SOLUTION_VECTORS.items()
        },
    )
    rows = content["rows"]
    row_counts = RowCounts(
        read=int(rows["read"]),
        used=triangle.n,
        zero_weight=int(rows["zero_weight"]),
        missing=Counter(rows["missing"]),
        only=Counter(rows["only"]),
        essential=frozenset(rows["essential"]),
        outside=int(rows["outside"]),
        filled=Counter(rows["filled"]),
        singletons=int(rows["singletons"]),
    )
    family = _family(**content["family"])
    model = Model(
        design,
        triangle,
        solution,
        classical(solution, triangle, family),
        row_counts,
        tuple(content["notes"]),
        searched=bool(content["searched"]),
        cut_short=bool(content["cut_short"]),
        family=family,
        saved_typical=content["typical"] and TypicalValues.from_json(content["typical"]),
        saved_effects=effects,
        saved_smaller=dict(_smaller(design, own) for own in content.get("smaller", ())),
        saved_quantiles=_vector(content["residual_quantiles"], 5),
        saved_summary=_row_summary(content["row_summary"]),
    )
    if content["likelihood"] is not None:
        model = _with_likelihood(model, content["likelihood"])
    if penalty:
        count = len(SHARES) * (family.is_linear and effects is None)
        reaches = _vector(penalty["reaches"], count).tolist()
        penalty = replace(Penalty(**penalty), reaches=tuple(reaches))
        return PenalisedModel(**vars(replace(model, qty=no_errors(solution))), penalty=penalty)
    return model if content["errors"] is None else _with_covariance(model, content["errors"])


def _smaller(design: Design, saved: dict[str, Any]) -> tuple[tuple[int, ...], Floats]:
    terms = tuple(saved["terms"])
    width = mapping_to(design, terms, range(len(design.spans))).shape[1] - 1
    return terms, _vector(saved["line"], 2 * width + 1)


def _likelihood(model: Model) -> dict[str, Any]:
    separation = model.separation and {
        name: np.asarray(value).tolist() for name, value in vars(model.separation).items()
    }
    totals = {name: np.asarray(value).item() for name, value in vars(model.totals).items()}
    return {"totals": totals, "bias_reduced": model.bias_reduced, "separation": separation}


def _with_likelihood(model: Model, saved: dict[str, Any]) -> Model:
    width, own = model.design.width, saved["separation"]
    separation = own and Separation(
        _vector(own["origin"], width),
        _vector(own["direction"], width + 1),
        _vector(own["infinite"], width + 1) > 0,
        int(own["rows"]),
    )
    totals, reduced = Totals(**saved["totals"]), bool(saved["bias_reduced"])
    return replace(model, likelihood=totals, separation=separation, bias_reduced=reduced)


def _family(name: str, **parameters: Any) -> Family:
    return replace(FAMILIES[name], **parameters)


def _absorbed(model: Model) -> dict[str, Any] | None:
    if (effects := model.fixed_effects) is None or (before := model.triangle.unabsorbed) is None:
        return None
    return {"coefficients": model.triangle.absorbed, "lengths": before.tolist()} | effects.to_json()


def _covariance(model: Model) -> dict[str, Any]:
    """The root is null where the errors are undefined, as HC3 is at a leverage of one."""
    qty = model.qty
    root = np.eye(len(qty.values)) if qty.root is None else qty.root
    return {
        "kind": model.covariance,
        "note": model.covariance_note,
        "root": _stored(root) if np.isfinite(root).all() else None,
        "negative": None if qty.negative is None else _stored(qty.negative),
        "df": defined(qty.df),  # JSON has no infinity
        "scale": float(qty.scale),
        "floor": float(qty.floor),
    }


def _with_covariance(model: Model, saved: dict[str, Any]) -> Model:
    values, rows = model.solution.qty, saved["root"]
    root = np.full((len(values), 1), np.nan)
    if rows:
        # In the fit's layout, so that products round as they did before saving.
        root = np.asfortranarray(_numbers(rows).reshape(len(values), -1))
    qty = Estimates(
        values,
        root,
        np.inf if saved["df"] is None else int(saved["df"]),
        float(saved["scale"]),
        float(saved["floor"]),
    )
    if saved["negative"] is not None:
        negative = _numbers(saved["negative"]).reshape(len(values), -1)
        qty = replace(qty, negative=negative)
    return replace(
        model, qty=qty, covariance=str(saved["kind"]), covariance_note=str(saved["note"])
    )


def _row_summary(saved: dict[str, Any] | None) -> RowSummary | None:
    if saved is None:
        return None
    sums = {name: float(total) for name, total in saved["smearing"].items()}
    return RowSummary(float(saved["leverage"]), SmearingSums(**sums))


def _digest(document: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def _is_within(solution: Solution, triangle: Triangle) -> bool:
    """Whether the solution's triangle is the corner of the factor, as it is with none aliased."""
    rank = solution.rank
    return np.array_equal(solution.triangle, triangle.r[:rank, :rank])


def _stored(numbers: Floats, among: int = 0) -> Any:
    if max(numbers.size, among) <= MOST_LISTED:
        return numbers.tolist()
    return base64.b64encode(numbers.astype("<f8").tobytes()).decode()


def _numbers(saved: Any) -> Floats:
    if isinstance(saved, str):
        saved = np.frombuffer(base64.b64decode(saved, validate=True), "<f8").astype(np.float64)
    return np.asarray_chkfinite(saved, dtype=np.float64)


def _packed(triangle: Floats) -> list[Any]:
    """Each row from its diagonal on."""
    return [_stored(row[index:], triangle.size) for index, row in enumerate(triangle)]


def _unpacked(rows: list[Any], width: int) -> Floats:
    triangle = np.zeros((len(rows), width))
    for index, row in enumerate(rows):
        triangle[index, index:] = _vector(row, width - index)
    return np.asfortranarray(triangle)


def _vector(values: list[float] | str, length: int) -> Floats:
    return _numbers(values).reshape(length)

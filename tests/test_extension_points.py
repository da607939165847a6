"""Each extension is one new file, as the page on architecture says."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import lmpick

FILES = {
    "search/criteria/new.py": """
from lmpick.search.criteria.base import Criterion
from lmpick.search.criteria.information import deviance_plus
CRITERIA = {"harsh": Criterion("Harsh", lambda s: deviance_plus("harsh", s, 1e6 * s.ranks))}
""",
    "search/methods/new.py": """
from lmpick.search.methods.base import Method
from lmpick.search.methods.steps import METHODS as STEPS
METHODS = {"onward": Method("Onward", STEPS["forward"].search, STEPS["forward"].by_size, adds=True)}
""",
    "design/functions/new.py": """
from lmpick.design.functions.base import Function
from lmpick.design.values import Numbers
FUNCTIONS = {"twice": Function(("x",), lambda use: Numbers(2 * use.numbers()))}
""",
    "model/covariance/new.py": """
from dataclasses import replace
from lmpick.model.covariance.base import Covariance
COVARIANCES = {"WIDE": Covariance("wide", lambda m: replace(m.qty, scale=3 * m.qty.scale))}
""",
    "model/families/new.py": """
from dataclasses import dataclass
import numpy as np
from lmpick.model.families.generalised import Derivatives, Generalised
@dataclass(frozen=True)
class Gamma(Generalised):
    name, title, allowed, ratio = "gamma", "Gamma regression", "positive", "ratio of means"
    known_dispersion = False
    def derivatives(self, y, eta):
        ratio = y * np.exp(-eta)
        return Derivatives(2 * (ratio - 1 - np.log(ratio)), ratio - 1, 1 + 0 * ratio, ratio)
    def outside(self, y):
        return y <= 0
    def constant(self, block):
        return -float(np.sum(np.log(block.y) + 1))
FAMILIES = {"gamma": Gamma()}
""",
    "show/plots/new.py": """
from lmpick.show.plots.chart import Chart
from lmpick.show.plots.rows import DrawnRows
PICTURES = {(DrawnRows, "line"): lambda rows: Chart([lambda axes: axes.plot(rows["fitted"])])}
""",
}
PROGRAM = """
import lmpick as lp, numpy as np
data = {"x": [1, 2, 3, 4, 5, 6], "y": [1, 3, 2, 5, 4, 7]}
fit = lp.fit("y ~ twice(x)", data)
assert np.isclose(2 * fit.coefficients()["estimate"][1], np.polyfit(data["x"], data["y"], 1)[0])
wide, plain = (fit.coefficients(robust=kind)["std_error"] for kind in ("wide", None))
assert np.allclose(wide, 3 * plain)
assert len(fit.plot("line").axes[0].lines) == 1
chosen = lp.select("y ~ x", data, method="onward", criterion="harsh")
assert not chosen.terms and "Onward by Harsh" in str(chosen) and len(chosen.validate(3)) == 3

# With one factor, the estimates are logarithms of the groups' means.
rng, g = np.random.default_rng(0), np.arange(90) % 2
data = {"g": g, "noise": rng.normal(size=90), "y": rng.gamma(8, 1 + 2 * g)}
chosen = lp.select("y ~ g + noise", data, family="gamma")
assert chosen.terms == ["g"]
means = np.array([data["y"][g == level].mean() for level in (0, 1)])
found = chosen.fit.coefficients()
assert np.allclose(found["estimate"], np.log([means[0], means[1] / means[0]]))
dispersion = np.sum((data["y"] / means[g] - 1) ** 2) / 88
assert np.allclose(found["std_error"], np.sqrt(dispersion / 45 * np.array([1, 2])))
assert chosen.validate()["r_squared"][0] > 0.5
chosen.save("model.json")
assert np.allclose(lp.load("model.json").predict({"g": [0, 1]})["fit"], means)
assert "Gamma regression" in chosen.report("report.html", resamples=4).read_text("utf-8")
"""


def test_one_file_adds_each(tmp_path):
    copy = shutil.copytree(Path(lmpick.__file__).parent, tmp_path / "lmpick")
    for name, text in FILES.items():
        (copy / name).write_text(text)
    subprocess.run(
        [sys.executable, "-c", PROGRAM],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        cwd=tmp_path,
        check=True,
    )

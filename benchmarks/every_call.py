"""Every public call at a usual size, and at ten times the rows, the columns and the levels.

    python benchmarks/every_call.py                        all, in about three CPU minutes
    python benchmarks/every_call.py "^linear: Fit" vif     those that match any of these patterns
    python benchmarks/every_call.py --size 20000 10 3000 --grow    at this size alone
    python benchmarks/every_call.py --save old.json        then, on other code: --against old.json

The calls are found in the public classes, the pictures in their registry, and the flags in the
commands. A new method that needs arguments stops the run until `arguments` lists them.
Times are CPU milliseconds on one thread, with nothing cached from earlier calls. Needs Unix.
"""

import os

os.environ |= dict.fromkeys(["OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")

import argparse
import dataclasses
import gc
import importlib
import inspect
import json
import pkgutil
import re
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import lmpick as lp
from lmpick.cli import COMMANDS, app
from lmpick.registry import collected
from lmpick.show.plots.kinds import kinds_of

DIMENSIONS = ["rows", "columns", "levels"]
# What ten times as much may cost: a pass is linear in the rows, and a triangle is a square.
NEEDED = {"rows": 10, "columns": 100, "levels": 100}
METHODS = ["best", "forward", "backward", "stepwise", "lasso", "ridge", "elastic_net", "blend"]
# The formula, the options of `fit` and `select`, and the method whose result is questioned.
MODELS = {
    "linear": ("y ~ {} + kind + site", {}, "best"),
    "logistic": ("event ~ {} + kind + site", {"family": "binomial"}, "stepwise"),
    "penalised": ("y ~ {} + kind + site", {}, "lasso"),
    "absorbed": ("y ~ {} + kind | site", {"cluster": "site"}, "best"),
}
OPTIONS = {  # the defaults ask for thousands of searches
    ("Selection", "report"): {"resamples": 10},
    ("Selection", "stability"): {"resamples": 10},
}
PICTURES = collected("lmpick.show.plots", "PICTURES")
REPEAT_BELOW = 0.01  # seconds; a quicker call is the best of two


class TooLong(BaseException):
    pass


def watch(until, *_):
    """Polled by the wall clock, since a timer on the CPU's clock makes that clock coarse."""
    if time.process_time() > until:
        raise TooLong


def simulated(rows, columns, levels, seed):
    """Correlated numbers of which every other one matters, and factors of 3 and of many levels."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(columns)])
    signs = np.resize([1, 0, -1, 0], columns)
    mean = x @ (signs * rng.uniform(0.5, 1, columns))
    for name, count in {"kind": 3, "site": levels}.items():
        codes = rng.permutation(np.arange(rows) % count)
        data[name] = np.array([f"{name}{level}" for level in range(count)])[codes]
        mean += rng.normal(size=count)[codes]
    event = rng.logistic(size=rows) < mean / mean.std()
    return data.assign(y=mean + rng.normal(size=rows) - 2 * mean.min() + 9, event=event.astype(int))


def arguments(data, folder):
    """For the methods that need some."""
    return {
        "add1": ["x0:x1"],
        "at": [2],
        "candidates": [1],
        "estimate": ["x0 - x1"],
        "means": ["site"],
        "pairs": ["kind"],
        "predict": [data],
        "predict_batches": [data],
        "report": [folder / "report.html"],
        "save": [folder / "model.json"],
        "slopes": ["x0"],
        "test": ["x0 = x1"],
        "update": [". ~ . - x1"],
    }


def parts_of(value, seen):
    """The objects of lmpick's that a result holds, on which a call may cache things."""
    if id(value) not in seen and type(value).__module__.startswith("lmpick"):
        seen.add(id(value))
        if dataclasses.is_dataclass(value) or hasattr(value, "record"):
            own = getattr(value, "__dict__", {})
            yield own, dict(own)
            for part in list(own.values()):
                yield from parts_of(part, seen)


class Run:
    """The calls on one table. `times` holds seconds, which are infinite if cut off."""

    def __init__(self, options, size, folder):
        self.options, self.folder, self.times, self.refused = options, folder, {}, {}
        self.data = simulated(*size, options.seed)
        self.numbers = " + ".join(self.data.filter(regex="^x"))
        self.arguments = arguments(self.data, folder)

    def wanted(self, name):
        return any(re.search(pattern, name) for pattern in self.options.patterns or [""])

    def once(self, call, on):
        held = list(parts_of(on, set()))
        gc.disable()  # or one call would pay for the garbage of all earlier ones
        signal.signal(signal.SIGALRM, partial(watch, time.process_time() + self.options.cut_off))
        signal.setitimer(signal.ITIMER_REAL, self.options.cut_off, 0.1)
        start = time.process_time()
        try:
            result = call()
            result = list(result) if inspect.isgenerator(result) else result
            return time.process_time() - start, result
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            gc.enable()
            for own, before in held:
                own.clear()
                own.update(before)

    def time(self, name, call, on=None, needed=False):
        """The call's result, or None. One that later calls need is made even if not wanted."""
        if not (needed or self.wanted(name)):
            return None
        try:
            seconds, result = self.once(call, on)
            if seconds < REPEAT_BELOW or self.options.repeat:
                seconds = min(seconds, self.once(call, on)[0])
        except TooLong:
            seconds, result = np.inf, None
        except lp.LmpickError as error:
            self.refused[name] = str(error)
            return None
        except Exception as error:  # a fault in one call should not hide the others' times
            print(f"FAILED {name}: {error!r}", file=sys.stderr)
            return None
        if name and self.wanted(name):
            self.times[name] = seconds
        return result

    def question(self, model, result, seen):
        """Time all that a result offers, and then the new kinds of result that this gives."""
        kind = type(result)
        if kind in seen or not hasattr(result, "record"):
            return
        seen.add(kind)
        calls = {"print": partial(str, result), "html": result._repr_html_}
        for name in (name for name in dir(kind) if name in own_names(kind) - {"plot"}):
            member = inspect.getattr_static(kind, name)
            if inspect.isfunction(member):
                given, options = (
                    self.arguments.get(name, []),
                    OPTIONS.get((kind.__name__, name), {}),
                )
                inspect.signature(member).bind(result, *given)  # or else add it to `arguments`
                calls[name] = partial(member, result, *given, **options)
            else:
                calls[name] = partial(getattr, result, name)
        if kind is lp.Fit:
            calls |= {name: partial(call, result) for name, call in self.more_of_a_fit().items()}
        for name, call in calls.items():
            if name == "load" and self.wanted(f"{model}: Fit.load"):
                self.time("", partial(result.save, *self.arguments["save"]), result, needed=True)
            needed = self.leads_to_wanted(model, kind, name)
            found = self.time(f"{model}: {kind.__name__}.{name}", call, result, needed)
            self.question(model, found, seen)
        # A selection also draws what its validation and its stability do. That is timed once.
        for name, (draw, _) in kinds_of(type(result.record)).items():
            if draw not in seen and hasattr(result, "plot") and name != "plane":
                seen.add(draw)
                call = partial(result.plot, name)
                self.time(f"{model}: {kind.__name__}.plot({name})", call, result)

    def more_of_a_fit(self):
        row = self.data.iloc[0].to_dict()
        return {
            "predict(one row) x 100": lambda fit: [fit.predict(row) for _ in range(100)],
            "equation(sql)": lambda fit: fit.equation("sql"),
            "coefficients(HC3)": lambda fit: fit.coefficients(robust="HC3"),
            "load": lambda _: lp.load(self.folder / "model.json"),
        }

    def leads_to_wanted(self, model, kind, name):
        member = inspect.getattr_static(kind, name, None)
        returned = str(getattr(member, "__annotations__", {}).get("return"))
        return any(self.asks_of(model, one) for one in lp.__all__ if one in returned)

    def asks_of(self, model, kind):
        names = ["print", "html", *own_names(getattr(lp, kind))]
        names += [f"plot({name})" for _, name in PICTURES] * ("plot" in names)
        names += [*self.more_of_a_fit()] * (kind == "Fit")
        return any(self.wanted(f"{model}: {kind}.{name}") for name in names)

    def model(self, name):
        formula, options, usual = MODELS[name]
        formula, seen = formula.format(self.numbers), set()
        fit = partial(lp.fit, formula, self.data, threads=1, **options)
        select = partial(lp.select, formula, self.data, threads=1, **options)
        asked = {kind for kind in lp.__all__ if self.asks_of(name, kind)}
        if name != "penalised":
            needed = bool(asked) or any(self.wanted(f"{name}: {v}") for v in ["compare", "table"])
            if found := self.time(f"{name}: fit", fit, needed=needed):
                self.question(name, found, seen)
                pair = [found, self.time("", partial(found.update, ". ~ . - x1"), needed=needed)]
                for verb in ["compare", "average", "table"] * (None not in pair):
                    call = partial(getattr(lp, verb), *pair)
                    self.question(name, self.time(f"{name}: {verb}", call, found), seen)
        needed = bool(asked - {"Fit"} if name != "penalised" else asked)
        for method in METHODS[4:] if name == "penalised" else self.options.methods:
            call = partial(select, method=method)
            found = self.time(f"{name}: select({method})", call, None, needed and method == usual)
            if found and method == usual:
                self.question(name, found.fit, seen)
                seen.add(lp.Fit)  # what a penalised selection refits is a linear model
                self.question(name, found, seen)

    def exploring(self):
        for verb in ["describe", "correlations"]:
            call = partial(getattr(lp, verb), self.data, threads=1)
            self.question("data", self.time(f"data: {verb}", call, needed=True), set())

    def commands(self):
        """Each command, and each of its switches. The imports are timed apart."""
        path, saved = self.folder / "data.csv", self.folder / "command.json"
        self.data.to_csv(path, index=False)
        self.time("data: read", partial(lp.read, path))
        self.time("data: scan", lambda: lp.describe(lp.scan(path), threads=1))
        model = [path, MODELS["linear"][0].format(self.numbers), "--threads=1"]
        lines = {
            "describe": [path, "--threads=1"],
            "fit": model,
            "select": model,
            "predict": [saved, path],
            "report": [*model, "--resamples=10", "-o", self.folder / "command.html"],
        }
        for name in COMMANDS:
            if name == "predict" and self.wanted("command: predict"):
                self.time("", partial(command, "fit", *model, "--save", saved), needed=True)
            self.time(f"command: {name}", partial(command, name, *lines[name]))
            for flag in app.get_command(None, name).params if name != "report" else []:
                if getattr(flag, "is_flag", False) and flag.opts[-1] != "--help":
                    line = name, *lines[name], flag.opts[-1]
                    line += ("--resamples=10",) * (flag.name == "stability")
                    self.time(f"command: {name} {flag.opts[-1]}", partial(command, *line))

    def everything(self):
        for name in self.options.models:
            self.model(name)
        self.exploring()
        self.commands()
        return self


def own_names(kind):
    """Without those that a sequence inherits."""
    bases = [base for base in getattr(kind, "__mro__", ()) if base.__module__.startswith("lmpick")]
    return {name for base in bases for name in vars(base) if not name.startswith("_")}


def command(*words):
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        app([str(word) for word in words], standalone_mode=False)


def start_up(folder):
    """Whole processes, on a small file. Their imports take most of the time."""
    path = folder / "small.csv"
    simulated(100, 3, 3, 0).to_csv(path, index=False)
    model = [path, "y ~ x0 + x1 + kind"]
    lines = [["--help"], ["describe", path], ["fit", *model], ["select", *model]]
    programs = {f"lmpick {line[0]}": ["-m", "lmpick", *line] for line in lines}
    programs["its dependencies alone"] = ["-c", "import click, polars, scipy.linalg, scipy.special"]
    # An installed package has its bytecode, which the first of these runs writes if need be.
    environment = (
        {"PYTHONPYCACHEPREFIX": str(folder)} | os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    )
    run = partial(subprocess.run, stdout=subprocess.DEVNULL, check=True, env=environment)
    for name, words in programs.items():
        times = []
        for _ in range(3):
            start = sum(os.times()[2:4])
            run([sys.executable, *words])
            times.append(sum(os.times()[2:4]) - start)
        print(f"{'start-up: ' + name:46}{1000 * min(times):9.0f}")


def print_growth(runs, options):
    usual, least = runs["usual"].times, options.least / 1000
    print(f"{'':46}{'ms':>9}" + "".join(f"{name:>16}" for name in options.grow))
    slowest, steepest = [], []
    for name, seconds in usual.items():
        grown = {size: runs[size].times.get(name, np.nan) for size in options.grow}
        # Of a call that was cut off, the growth is a lower bound.
        known = {size: options.cut_off if own == np.inf else own for size, own in grown.items()}
        growth = {size: own / max(seconds, 1e-4) for size, own in known.items()}
        if np.nanmax([seconds, *grown.values()]) >= least:
            cells = (f"{1000 * grown[size]:9.0f} x{growth[size]:<5.1f}" for size in grown)
            print(f"{name:46}{1000 * seconds:9.1f}{''.join(cells)}")
        slowest.append(
            max((own, f"{name}, {at}") for at, own in ({"usual": seconds} | grown).items())
        )
        steepest += [
            (growth[size] / NEEDED[size], f"{name}, {size}")
            for size in grown
            if grown[size] > least
        ]
    for title, found in {"seconds": slowest, "growth over what is needed": steepest}.items():
        print(f"\nThe ten worst in {title}, where inf was cut off:")
        for value, name in sorted((pair for pair in found if pair[0] >= 0), reverse=True)[:10]:
            print(f"{value:8.2f}  {name}")
    timed = {name.partition(": ")[2] for run in runs.values() for name in run.times}
    refused = {name.partition(": ")[2] for name in runs["usual"].refused} - timed - {""}
    refused = {name for name in refused if not name.startswith("PenalisedFit")}  # as they should be
    print(f"\n{len(usual)} calls. Refused for every model: {', '.join(sorted(refused)) or 'none'}")


def print_changes(now, before):
    pairs = {
        f"{name}, {size}": (seconds, before[size][name])
        for size, times in now.items()
        for name, seconds in times.items()
        if max(seconds, before.get(size, {}).get(name, 0)) > 1e-3 and name in before.get(size, {})
    }
    ratios = {name: new / max(old, 1e-6) for name, (new, old) in pairs.items() if old < np.inf}
    print(f"\nThe median is {np.median([*ratios.values()]):.2f} of the earlier time. The worst:")
    for name in sorted(ratios, key=ratios.get, reverse=True)[:30]:
        print(f"{name:56}{1000 * pairs[name][1]:9.1f} to {1000 * pairs[name][0]:9.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("patterns", nargs="*", help="regular expressions for the names of calls")
    parser.add_argument("--size", nargs=3, type=int, default=[1000, 6, 10], metavar="N")
    parser.add_argument("--grow", nargs="*", choices=DIMENSIONS, default=DIMENSIONS)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=list(MODELS))
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=METHODS[:4])
    parser.add_argument("--cut-off", type=float, default=2, help="CPU seconds for one call")
    parser.add_argument("--least", type=float, default=20, help="ms; quicker calls are not listed")
    parser.add_argument("--repeat", action="store_true", help="the best of two for every call")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path)
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    sizes = {"usual": options.size} | {
        name: options.size * np.where(np.array(DIMENSIONS) == name, 10, 1) for name in options.grow
    }
    with tempfile.TemporaryDirectory() as folder:
        warm_up(Path(folder), options.models)
        runs = {name: Run(options, size, Path(folder)).everything() for name, size in sizes.items()}
        print_growth(runs, options)
        if runs["usual"].wanted("start-up"):
            start_up(Path(folder))
    times = {size: run.times for size, run in runs.items()}
    if options.save:
        options.save.write_text(json.dumps(times))
    if options.against:
        print_changes(times, json.loads(options.against.read_text()))


def warm_up(folder, models):
    """Load the compiled search, the fonts and the modules that are imported late."""
    own = [found.name for found in pkgutil.walk_packages(lp.__path__, "lmpick.")]
    for name in {*own, "scipy.stats", "scipy.sparse.linalg"} - {"lmpick.__main__"}:
        importlib.import_module(name)
    data = simulated(200, 30, 3, 1)
    for method in ["best", *["lasso"] * ("penalised" in models)]:
        found = lp.select("y ~ .", data, method=method, max_size=5 if method == "best" else None)
        found.plot().savefig(folder / "picture.png")
    if "logistic" in models:
        lp.select("event ~ x0 + x1 + x2 + kind", data, family="binomial")
    gc.freeze()


if __name__ == "__main__":
    main()

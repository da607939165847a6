"""A real scheduler and two workers, each a process of its own on the loopback interface."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from distributed import Client
from polars.testing import assert_frame_equal

import lmpick as lp
from lmpick.cli import main
from lmpick.passes import cluster as dask_support


@contextmanager
def running(folder):
    contact = str(folder / "scheduler.json")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(program, *options):
            command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *local, *options]
            process = subprocess.Popen([*command, "--scheduler-file", contact], cwd=folder)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        options = ["--no-nanny", "--nthreads", "1", "--local-directory", str(folder)]
        workers = [start("worker", *options) for _ in range(2)]
        client = Client(scheduler_file=contact, set_as_default=False)
        stack.callback(client.close)
        client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(client=client, scheduler=scheduler, workers=workers)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


def tasks_run(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def command_line(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["lmpick", *map(str, arguments)])
    with pytest.raises(SystemExit) as stop:
        main()
    return stop.value.code


def test_every_answer_is_as_in_memory(cluster, sales, answers, assert_as_in_memory):
    before = tasks_run(cluster.client)
    assert_as_in_memory(answers(sales.scan(), executor=cluster.client))
    assert all(count > before[worker] for worker, count in tasks_run(cluster.client).items())


def test_families_and_penalties_are_as_in_memory(cluster, sales):
    def answers(data, **where):
        events, counts = "I(y > 5) ~ x + g + noise", "round(abs(y)^1.5) ~ x + noise"
        logistic = {"family": "binomial", "weights": "w", **where}
        chosen = lp.select(events, data, method="backward", **logistic)
        return [
            lp.fit(f"{events} + I(y > 12)", data, robust="HC1", **logistic).coefficients(),
            lp.fit(counts, data, family="negative_binomial", cluster="g", **where).coefficients(),
            lp.select(events, data, top=2, **logistic).models,
            chosen.validate(2),
            lp.select(events, data, method="lasso", penalty=0.01, **logistic).fit.coefficients(),
            lp.select("y ~ x + g + noise", data, method="blend", **where).fit.coefficients(),
        ]

    before = tasks_run(cluster.client)
    found = answers(lp.scan(sales.folder / "*.parquet"), executor=cluster.client)
    assert all(count > before[worker] for worker, count in tasks_run(cluster.client).items())
    assert np.isinf(found[0]["estimate"][-1])
    for one, other in zip(found, answers(sales.frame), strict=True):
        assert_frame_equal(pl.DataFrame(one), pl.DataFrame(other), rel_tol=1e-6)


def test_results_outlive_their_client(cluster, sales):
    with Client(cluster.client.scheduler.address, set_as_default=False) as client:
        selection = lp.select(sales.formula, sales.scan(), method="forward", executor=client)
    expected = lp.select(sales.formula, sales.scan(), method="forward")
    assert (repr(selection), repr(selection.fit)) == (repr(expected), repr(expected.fit))
    assert selection.full.coefficients(robust="HC1").equals(
        expected.full.coefficients(robust="HC1")
    )
    with pytest.raises(lp.ExecutorError, match="has been closed"):
        lp.fit(sales.formula, sales.scan(), executor=client)


def test_the_command_line_uses_the_scheduler(cluster, sales, monkeypatch, capsys):
    before, address = sum(tasks_run(cluster.client).values()), cluster.client.scheduler.address
    arguments = ["fit", sales.folder, "y ~ x + g", "--json", "--scheduler", address]
    assert command_line(monkeypatch, *arguments) == 0
    rss = json.loads(capsys.readouterr().out)["stats"]["rss"]
    assert rss == pytest.approx(lp.fit("y ~ x + g", sales.frame).stats.rss, rel=1e-10)
    assert sum(tasks_run(cluster.client).values()) > before


@pytest.mark.parametrize("kind", ["parquet", "csv"])
@pytest.mark.parametrize("when", ["before it is opened", "after"])
def test_a_truncated_file_is_named(cluster, sales, tmp_path, kind, when):
    for path in sales.folder.glob(f"*.{kind}"):
        shutil.copy(path, tmp_path)
    data, last = tmp_path / f"*.{kind}", tmp_path / f"2.{kind}"
    data = lp.scan(data) if when == "after" else data
    content = last.read_bytes()
    last.write_bytes(
        content[: content.index(b"sale", len(content) // 2) + 9 if kind == "csv" else -99]
    )
    with pytest.raises(lp.DataError, match=rf"2\.{kind} (is damaged|.*cut short|has changed)"):
        lp.fit("y ~ x", data, executor=cluster.client)


def test_an_unreachable_scheduler_is_one_message(sales, monkeypatch, capsys):
    monkeypatch.setattr(dask_support, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert command_line(monkeypatch, "describe", sales.folder, "--scheduler", address) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert f"scheduler at {address} cannot be reached" in printed.err


def test_losing_a_worker_changes_nothing_and_losing_the_scheduler_is_an_error(sales, tmp_path):
    def kill_at_second_part(process_id):
        from lmpick.passes import rows

        calls, original = [], rows._reduce_part

        def factor_part(*arguments):
            calls.append(None)
            if len(calls) == 2:
                os.kill(process_id or os.getpid(), signal.SIGKILL)
            return original(*arguments)

        rows._reduce_part = factor_part

    expected = lp.fit(sales.formula, sales.scan()).coefficients()
    with running(tmp_path) as cluster:
        client = cluster.client
        lp.fit("y ~ x", sales.scan(), executor=client)  # both workers have now loaded lmpick
        client.run(kill_at_second_part, None, workers=list(client.nthreads())[:1])
        assert lp.fit(sales.formula, sales.scan(), executor=client).coefficients().equals(expected)
        assert len(client.nthreads()) == 1

        client.run(kill_at_second_part, cluster.scheduler.pid)
        with pytest.raises(lp.ExecutorError, match="failed before the work was done"):
            lp.fit(sales.formula, sales.scan(), executor=client)

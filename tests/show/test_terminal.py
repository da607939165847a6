import io
from contextlib import redirect_stdout

import pytest
from wcwidth import width

import lmpick as lp


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_results_print_in_a_narrow_encoding(rows, encoding):
    data = rows.rename({"a": "价格"})
    selection = lp.select("y ~ .", data, method="forward")
    results = [selection, selection.fit, selection.infer("randomise"), selection.validate(3)]
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)) as out:
        print(*results, selection.average(), lp.describe(data), flush=True)
    text = out.buffer.getvalue().decode(encoding)
    assert r"\u4ef7\u683c" in text
    assert ("R²" if encoding == "cp1252" else "R^2") in text


def test_wide_names_wrap_within_the_terminal(rows, monkeypatch):
    monkeypatch.setenv("COLUMNS", "70")
    text = str(lp.fit("y ~ .", rows.rename({"a": "每平方米的平均销售价格" * 3})))
    assert max(map(width, text.splitlines())) <= 70

"""Reading a report's text."""

import re
from html import unescape

import pytest


def sections(path):
    found = re.findall(r'<section id="(\w+)">(.*?)</section>', path.read_text("utf-8"), re.DOTALL)
    spaced = {name: re.sub("(?<=</(?:td|th|li|h3)>)", " ", html) for name, html in found}
    return {name: unescape(re.sub("<[^>]*>", "", html)) for name, html in spaced.items()}


def rounds_to(value, figure):
    """Whether the figure is the value, to the digits that it shows. It must show two."""
    whole, point, decimals = figure.replace(",", "").partition(".")
    zeros = min(len(whole) - len(whole.rstrip("0")), max(len(whole) - 2, 0))
    unit = 10.0 ** (-len(decimals) if point else zeros)
    return float(whole + point + decimals) == pytest.approx(value, abs=0.5001 * unit)


def says(text, sentence, *values):
    """Each # of the sentence stands for one of the values, rounded."""
    found = re.search(re.escape(sentence).replace(r"\#", r"(\d(?:[\d,]*\d)?(?:\.\d+)?)"), text)
    return bool(found) and all(map(rounds_to, values, found.groups()))

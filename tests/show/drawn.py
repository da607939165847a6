"""Reading back what a figure holds."""

import numpy as np
from matplotlib.text import Text


def points(axes, collections=slice(None)):
    scatters = [c for c in axes.collections if type(c).__name__ == "PathCollection"]
    return np.vstack([np.asarray(c.get_offsets()) for c in scatters[collections]])


def lines(axes, gid):
    return [np.asarray(line.get_xydata()) for line in axes.lines if line.get_gid() == gid]


def ranges(axes):
    """The ends of the horizontal intervals."""
    return np.array([segment[:, 0] for segment in axes.collections[0].get_segments()])


def listed(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def labelled(axes):
    return [text.get_text() for text in axes.texts]


def note(figure):
    return figure.get_supxlabel().replace("\n", " ")


def texts(figure):
    return [text for text in figure.findobj(Text) if text.get_text()]

"""Partial F tests, which judge a move and give a model no score."""

from lmpick.search.criteria.base import Criterion

CRITERIA = {"p": Criterion("partial F tests", None)}

"""The contents of older saved models, brought up to the present format."""

from typing import Any

from lmpick.formula.parser import parse
from lmpick.formula.syntax import Bracket, Chain, Node, children, names_in, quote_name, spell


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    design, notes = dict(content["design"]), content["notes"]
    design["learned"] = design.pop("bases")
    design = _with_plain_times(design)
    design["columns"] = {name: own | {"zoned": None} for name, own in design["columns"].items()}
    design["weights"] = design["weights"] and quote_name(design["weights"])
    design |= {"subset": None, "rare": None, "fills": {}}
    content = content | {"rows": content["rows"] | {"outside": 0, "filled": {}}}
    others = [note for note in notes if not note.startswith("A search chose these terms")]
    content = content | {"row_summary": None, "typical": None, "errors": None}
    return content | {"design": design, "notes": others, "searched": others != notes}


def _with_plain_times(design: dict[str, Any]) -> dict[str, Any]:
    """Version 1 set days against seconds without complaint. `as.numeric` now says the same."""
    kinds = {name: column["kind"] for name, column in design["columns"].items()}
    if not {"date", "datetime"} <= set(kinds.values()):
        return design

    def kinds_in(node: Node) -> set[str | None]:
        if isinstance(node, Bracket):
            return kinds_in(node.inner)
        if isinstance(node, Chain):  # as in t/86400, which is a plain number and keeps its name
            return set()
        return {kinds.get(name) for name in names_in(node)} & {"date", "datetime"}

    def respelt(node: Node) -> str:
        text = spell(node)
        for child in children(node):
            text = text.replace(spell(child), respelt(child), 1)
        if isinstance(node, Chain) and node.rest[0][0] not in ("&", "|"):
            left, right = kinds_in(node.first), kinds_in(node.rest[0][1])
            if len(left) == len(right) == 1 and left != right:
                first = respelt(node.first)
                return f"as.numeric({first}){text.removeprefix(first)}"
        return text

    def new(text: str) -> str:
        return respelt(parse(text).predictors)

    return design | {
        "response": new(design["response"]),
        "terms": [list(map(new, term)) for term in design["terms"]],
        "offsets": list(map(new, design["offsets"])),
        **{part: {new(k): v for k, v in design[part].items()} for part in ("variables", "learned")},
    }


def _from_version_2(content: dict[str, Any]) -> dict[str, Any]:
    notes = [note for note in content["notes"] if not note.startswith("The search for this size")]
    content = content | {
        "design": content["design"] | {"absorbed": []},
        "rows": content["rows"] | {"singletons": 0},
        "absorbed": None,
        "errors": content["errors"] and content["errors"] | {"negative": None},
    }
    cut_short = notes != content["notes"]
    content = content | {"design": content["design"] | {"outcomes": None}, "likelihood": None}
    content |= {"design": content["design"] | {"ranges": {}, "penalised": False}, "penalty": None}
    return content | {"notes": notes, "cut_short": cut_short, "family": {"name": "gaussian"}}


STEPS = {1: _from_version_1, 2: _from_version_2}  # each leads to the next version


def migrated(content: dict[str, Any], version: int) -> dict[str, Any]:
    while version in STEPS:
        content, version = STEPS[version](content), version + 1
    return content

"""Everything that is shown: text, HTML, pictures and the report."""

from lmpick.show.html import render_html
from lmpick.show.text import render_text
from lmpick.show.views import view


def as_text(result: object) -> str:
    return render_text(view(result))


def as_html(result: object) -> str:
    return render_html(view(result))

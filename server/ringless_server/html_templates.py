"""The HTML templates. Whatever is put into them is escaped."""

import base64
import io
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

if TYPE_CHECKING:
    from matplotlib.figure import Figure

templates = Environment(
    loader=PackageLoader("ringless_server"), autoescape=True, undefined=StrictUndefined, auto_reload=False
)
templates.filters["number"] = lambda count: f"{count:,}"
templates.filters["percent"] = lambda share: f"{share:.1%}"


def svg_text(figure: "Figure") -> str:
    """A plot for a page, in base64."""
    drawing = io.BytesIO()
    figure.savefig(drawing, format="svg")
    return base64.b64encode(drawing.getvalue()).decode()

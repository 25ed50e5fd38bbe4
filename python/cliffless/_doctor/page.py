"""A report as one self-contained page."""

import base64
import hashlib
from importlib import resources

import jinja2

from . import text

CHART_ROWS = 8
TABLE_ROWS = 500


def render(data: text.Data) -> str:
    files = resources.files(__package__)
    script = (files / "sort.js").read_text()
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"duration": text.duration, "near": text.near}
    chart = text.by_op(data)[:CHART_ROWS]
    return environment.from_string((files / "page.html").read_text()).render(
        data=data,
        summary=text.summary(data),
        ending=text.ending(data),
        chart=chart,
        longest=max(
            [1e-12, *(row[f"{kind}_seconds"] for row in chart for kind in ("true", "apparent"))]
        ),
        calls=data["calls"][:TABLE_ROWS],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )

"""A report as one self-contained page."""

import base64
import hashlib
import re
from importlib import resources

import jinja2
from markupsafe import Markup

from . import text

CHART_ROWS = 8
TABLE_ROWS = 500


def _breakable(words: str) -> Markup:
    """A line may break after a slash or a `::`."""
    return Markup("<wbr>").join(re.split(r"(?<=/)|(?<=::)", text.near(words)))


def _prose(words: str) -> Markup:
    parts = words.split("`")
    if len(parts) % 2 == 0:  # a name has brought a backtick of its own
        return _breakable(words)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if i % 2 else _breakable(part)
        for i, part in enumerate(parts)
    )


def render(data: text.Data) -> str:
    files = resources.files(__package__)
    script = (files / "sort.js").read_text()
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {
        "duration": text.duration,
        "near": text.near,
        "op_name": text.op_name,
        "breakable": _breakable,
        "prose": _prose,
    }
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

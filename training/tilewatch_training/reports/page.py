"""Fills a template. Everything is escaped, so that paths and names from users stay text."""

import base64
import io
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from tilewatch.dataset.images import encode_image
from tilewatch.records import Pixels, utc_now

_TEMPLATES = Environment(
    loader=PackageLoader("tilewatch_training.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_page(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(made=utc_now()[:16].replace("T", " "), **values)


def picture_uri(pixels: Pixels, *, lossless: bool = False) -> str:
    kind = "png" if lossless else "jpeg"
    return _data_uri(kind, encode_image(pixels, f".{kind}"))


def chart_uri(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150)
    return _data_uri("png", buffer.getvalue())


def _data_uri(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"

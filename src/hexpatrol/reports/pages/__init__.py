"""Self-contained HTML pages. Templates here extend `base.html`, and every value is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hexpatrol import __version__

_TEMPLATES = Environment(
    loader=PackageLoader(__name__, "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_page(template: str, **context: Any) -> str:
    return _TEMPLATES.get_template(template).render(version=__version__, **context)

"""The templates, which escape every value, and the scripts that a page may run."""

import base64
import hashlib
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from fundus_tf.utils.writing import atomic


class Script(NamedTuple):
    """The page's security policy lets only scripts with a listed digest run."""

    code: Markup
    digest: str


def _script(name: str) -> Script:
    code = (resources.files("fundus_tf.report") / "templates" / name).read_text("utf-8")
    return Script(Markup(code), base64.b64encode(hashlib.sha256(code.encode()).digest()).decode())


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("fundus_tf.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals["script"] = _script


def render(template: str, **values: Any) -> str:
    """A page, or a part of one."""
    return _TEMPLATES.get_template(template).render(values)


def write_page(path: Path, template: str, **values: Any) -> None:
    """A page that appears whole."""
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(_TEMPLATES.get_template(template).generate(values))

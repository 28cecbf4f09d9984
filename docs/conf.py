"""The settings with which `nox -s site` builds these pages."""

import re
from importlib.metadata import version as version_of

from docutils import nodes

project = "swarmscribe"
release = version_of(project)
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
highlight_language = "python"
myst_heading_anchors = 3

default_role = "name"
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
napoleon_use_ivar = True
python_maximum_signature_line_length = 90
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"


def name_role(role, raw, text, line, inliner, *rest):
    """Text in single backticks is code, as in markdown. It is a link if it is a public name."""
    if not re.fullmatch(r"\w+(\.\w+)*", text):
        return [nodes.literal(raw, text)], []
    link = inliner.document.settings.env.get_domain("py").role("obj")
    return link("py:obj", raw, text, line, inliner, *rest)


def hide_private_constructor(app, kind, name, value, options, signature, returns):
    if kind == "class" and (value.__doc__ or "").startswith("Made by `"):
        return "", None
    return None


def setup(app):
    app.add_role("name", name_role)
    app.connect("autodoc-process-signature", hide_private_constructor)

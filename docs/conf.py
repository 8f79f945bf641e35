"""The site. Its source is the repository's root, so that it takes in notebooks/ where they are.

sphinx-build -W -c docs -d build/doctrees . site

The build runs every notebook. Add ``-D nb_execution_mode=off`` to use their stored outputs instead.
"""

import os

from pmfield import __version__

project = html_title = "pmfield"
release = __version__

root_doc = "docs/index"
include_patterns = ["docs/*.md", "notebooks/*.ipynb", "notebooks/solutions/*.ipynb", "CHANGELOG.md"]
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "sphinx-mathjax-offline",
]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_timeout = 300
nb_execution_raise_on_error = True
nb_execution_show_tb = True
nb_output_stderr = "remove"  # Notices of compilation come and go with the caches.
os.environ["PYTHONWARNINGS"] = "error::UserWarning"  # So a notebook's warning must stop the build.
os.environ.pop("MPLBACKEND", None)  # Any other backend than the kernel's shows no figures.
nb_merge_streams = True
nb_ipywidgets_js = {}  # No page shows a widget, and the default scripts come from the network.

default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_show_copyright = False
html_copy_source = False
html_extra_path = ["theme/index.html"]
html_static_path = ["theme/pmfield.css"]
html_css_files = ["pmfield.css"]

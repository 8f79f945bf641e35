"""Tables of text, for a terminal and for a notebook."""

from abc import abstractmethod
from html import escape

__all__ = ["Tabulated", "as_html"]


def as_html(body: str) -> str:
    """Wrap HTML so that MathJax does not typeset the dollar signs in a user's text."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


class Tabulated:
    """An object that shows itself as a title over labelled rows."""

    _title: str

    @abstractmethod
    def _format_rows(self) -> list[tuple[str, str]]: ...

    def __repr__(self) -> str:
        rows = self._format_rows()
        width = max(len(label) for label, _ in rows)
        return "\n".join([self._title, *(f"  {label:<{width}}  {text}" for label, text in rows)])

    def _repr_html_(self) -> str:
        left = 'style="text-align:left"'
        body = "".join(
            f"<tr><th {left}>{escape(label)}</th><td {left}>{escape(text)}</td></tr>"
            for label, text in self._format_rows()
        )
        return as_html(f'<table><tr><th colspan="2" {left}>{self._title}</th></tr>{body}</table>')

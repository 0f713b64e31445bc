"""Wording that summaries and messages share."""

from collections.abc import Mapping
from html import escape


def size_in_bytes(size: float) -> str:
    """A size for people to read, such as "1.5 GB"."""
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if size < 999.5 or unit == "TB":  # from 999.5, three digits would round to 1000
            break
        size /= 1000
    return f"{size:.3g} {unit}"


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """A count with its noun, such as "1 face" or "1,024 faces"."""
    noun = singular if count == 1 else (plural or f"{singular}s")
    return f"{count:,} {noun}"


def html_table(title: str, rows: Mapping[str, object]) -> str:
    """A table of names and values for a notebook. All text is escaped."""
    left = 'style="text-align: left"'
    body = "".join(
        f"<tr><td {left}>{escape(name)}</td><td {left}>{escape(str(value))}</td></tr>" for name, value in rows.items()
    )
    return f'<table><thead><tr><th colspan="2" {left}>{escape(title)}</th></tr></thead><tbody>{body}</tbody></table>'

"""The record: a JSON object with what a format has no place for, kept where other readers ignore it.

docs/formats.md specifies it. Whatever an earlier version wrote must always be read.

Each attribute has an *entry* in the record. An attribute is *held* if the format has its exact values in a place of
its own. Then the entry only says where they are, and otherwise it has the values too.
"""

from subdivlab.formats.record.asset import describe_asset, restore_asset
from subdivlab.formats.record.packing import packed, rounded, unpacked
from subdivlab.formats.record.reading import is_in_own_place, restore, restore_all_but_edits, restore_edits
from subdivlab.formats.record.text import (
    VERSION,
    FoundRecord,
    as_comments,
    as_text,
    in_comments,
    parsed,
    reporting_damage,
    with_record_blanked,
)
from subdivlab.formats.record.writing import array_keys, checksum, corner_keys, describe, describe_with_tags, row_keys

__all__ = [
    "VERSION",
    "FoundRecord",
    "array_keys",
    "as_comments",
    "as_text",
    "checksum",
    "corner_keys",
    "describe",
    "describe_asset",
    "describe_with_tags",
    "in_comments",
    "is_in_own_place",
    "packed",
    "parsed",
    "reporting_damage",
    "restore",
    "restore_all_but_edits",
    "restore_asset",
    "restore_edits",
    "rounded",
    "row_keys",
    "unpacked",
    "with_record_blanked",
]

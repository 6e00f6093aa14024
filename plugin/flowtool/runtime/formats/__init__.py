"""An output's bytes as text, or as data in the format that `parse` names."""

from flowtool.runtime.formats.parsers import parse
from flowtool.runtime.formats.text import to_text

__all__ = ["parse", "to_text"]

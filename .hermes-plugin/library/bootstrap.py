"""Builds the bootstrap: the block that tells the model which skills exist and when to load each."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from .skill import BOOTSTRAP_SKILL, Skill, truncate_text

MAX_BOOTSTRAP_CHARS = 4_000
"""The limit with any number of added skills. With only the built-in skills the limit is 2,800."""
MAX_TRIGGER_CHARS = 100

_FALLBACK_PREAMBLE = "Before you act on a task, load the skill that fits it with skill_view:"
_OVERFLOW_LINE = '- and {} more: skills_list(category="superpowers") lists them all.'
_BLOCK = re.compile(r"(\n\n)?^<superpowers>\n(?:(?!</?superpowers>)[^\n]*+\n)*</superpowers>", re.MULTILINE)


def format_index_line(skill: Skill) -> str:
    """Return the line that presents `skill` to the model."""
    return f"- {skill.qualified_name}: {truncate_text(skill.trigger or skill.description, MAX_TRIGGER_CHARS)}"


def format_index(skills: Iterable[Skill], max_chars: int) -> str:
    """Return a line for each of `skills` that the model may load, truncated to `max_chars`."""
    lines = [format_index_line(s) for s in skills if s.name != BOOTSTRAP_SKILL and s.is_model_invocable]
    end_offsets = list(accumulate(len(line) + 1 for line in lines))
    if end_offsets and end_offsets[-1] > max_chars:
        line_count = bisect_right(end_offsets, max_chars - len(_OVERFLOW_LINE) - 10)
        lines[line_count:] = [_OVERFLOW_LINE.format(len(lines) - line_count)]
    return "".join(f"\n{line}" for line in lines)


def build_bootstrap(preambles: Iterable[Skill], skills: Iterable[Skill], min_index_chars: int) -> str:
    """Return the first of `preambles` that leaves `min_index_chars` free, then an index of `skills`."""
    bodies = (*(preamble.expanded_body for preamble in preambles), _FALLBACK_PREAMBLE)
    max_chars = MAX_BOOTSTRAP_CHARS - len("<superpowers>\n\n</superpowers>")
    body = next(body for body in bodies if len(body) + min_index_chars <= max_chars)
    return f"<superpowers>\n{body}{format_index(skills, max_chars - len(body))}\n</superpowers>"


def replace_bootstraps(text: str, bootstrap: str) -> tuple[str, bool]:
    """Replace the first bootstrap in `text` with `bootstrap`, and remove any others.

    Returns the new text, and whether `text` contained a bootstrap.
    """
    has_bootstrap = False

    def replace_block(block: re.Match[str]) -> str:
        nonlocal has_bootstrap
        # An index line distinguishes a bootstrap of any version from a user's text in the same tags.
        if "\n- superpowers:" not in block[0] and block[0].lstrip() != bootstrap:
            return block[0]
        is_first, has_bootstrap = not has_bootstrap, True
        return (block[1] or "") + bootstrap if is_first and bootstrap else ""

    return _BLOCK.sub(replace_block, text) if "</superpowers>" in text else text, has_bootstrap

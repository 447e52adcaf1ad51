"""Restores the comments that ruamel.yaml drops or misplaces when a value is replaced or removed."""

import difflib
import re
from collections.abc import Iterator

import yaml

_TRAILING_COMMENT = re.compile(r"[\s:,\]}\[{]*?(\s+#.*)")


def restore_comment_lines(old_text: str, new_text: str) -> str:
    """Return `new_text` with every whole-line comment of `old_text` in its previous position.

    ruamel.yaml attaches a comment to the value above it, so it removes the comment with that value and
    inserts new keys below the comment.
    """
    old_lines, new_lines = old_text.splitlines(), new_text.splitlines()
    lines: list[str] = []
    matcher = difflib.SequenceMatcher(None, old_lines, new_lines)
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        added_lines, index = new_lines[new_start:new_end], len(lines)
        if operation == "insert" and added_lines[0].startswith(" "):
            while index and lines[index - 1][:1] in ("", "#"):
                index -= 1
        lines[index:index] = added_lines
        if operation != "equal":
            replaced_lines = old_lines[old_start:old_end]
            lines += [line for line in replaced_lines if line.lstrip()[:1] == "#" and line not in new_lines]
    return "".join(f"{line}\n" for line in lines)


def find_inline_comments(text: str) -> dict[str, str]:
    """Return the comments that follow a key or value in `text`, with their leading spaces, by dotted key."""
    lines = text.split("\n")
    return {
        key: match[1]
        for key, (line_index, column) in _locate_line_ends(text).items()
        if (match := _TRAILING_COMMENT.fullmatch(lines[line_index], column))
    }


def restore_inline_comments(text: str, comments: dict[str, str]) -> str:
    """Return `text` with `comments` beside their keys. Remove from `comments` those that it now contains."""
    lines, line_ends = text.split("\n"), _locate_line_ends(text)
    for key, comment in list(comments.items()):
        if key in line_ends:
            line_index, column = line_ends[key]
            if "#" not in lines[line_index][column:]:
                lines[line_index] += comment
            del comments[key]
    return "\n".join(lines)


def _locate_line_ends(text: str) -> dict[str, tuple[int, int]]:
    """Map the first key of each line to the line's index and the column after its last scalar."""
    keys: dict[int, str] = {}
    columns: dict[int, int] = {}
    continued_lines: set[int] = set()
    for key, node in _iterate_scalars(yaml.compose(text, yaml.CSafeLoader), "", set()):
        start, end = node.start_mark, node.end_mark
        continued_lines.update(range(start.line, end.line))
        if start.line == end.line and start.column < end.column:
            keys.setdefault(start.line, key)
            columns[start.line] = max(columns.get(start.line, 0), end.column)
    line_count = text.count("\n") + 1
    return {
        key: (line_index, columns[line_index])
        for line_index, key in keys.items()
        if line_index < line_count and line_index not in continued_lines
    }


def _iterate_scalars(node: yaml.Node | None, key: str, visited: set[int]) -> Iterator[tuple[str, yaml.Node]]:
    if node is None or id(node) in visited:  # an alias repeats the node of its anchor
        return
    visited.add(id(node))
    if isinstance(node, yaml.MappingNode):
        for key_node, value_node in node.value:
            for child in (key_node, value_node):
                yield from _iterate_scalars(child, f"{key}.{key_node.value}".removeprefix("."), visited)
    elif isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            item_name = item.value if isinstance(item, yaml.ScalarNode) else index
            yield from _iterate_scalars(item, f"{key}.{item_name}", visited)
    else:
        yield key, node

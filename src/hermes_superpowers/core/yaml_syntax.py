"""Syntax checks for YAML that users write: size limits, duplicate keys, and text that YAML would drop."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from hermes_superpowers.core.errors import UserError

MAX_DEPTH = 32
MAX_VALUES = 100_000  # with aliases expanded
TAG_PREFIX = "tag:yaml.org,2002:"

_LINE_BREAK = re.compile(r"\r\n|[\n\r\x85\u2028\u2029]")
_UNSPACED_COMMENT = re.compile(r"[ \t]*(#+[^\s#]\S*)")
_TEXT_TAGS = (f"{TAG_PREFIX}str", f"{TAG_PREFIX}null")


class CoreSchemaLoader(yaml.CSafeLoader):
    """Resolves scalars as YAML 1.2 does: `yes`, `off`, `12:30` and `2027-01-02` are strings."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012 (PyYAML's own class attribute)


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,99})",
    "float": r"[-+]?([0-9]*\.[0-9]+([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}.items():
    CoreSchemaLoader.add_implicit_resolver(TAG_PREFIX + _tag, re.compile(rf"(?:{_pattern})\Z"), None)


def check_yaml_limits(source: bytes | str, path: Path) -> None:
    """Raise UserError if `source` exceeds MAX_DEPTH or MAX_VALUES. No alias is expanded to find out."""
    value_count = 0
    anchor_sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(source, CoreSchemaLoader):
        if isinstance(event, yaml.AliasEvent):
            is_recursive = any(anchor == event.anchor for anchor, _ in open_collections)
            value_count += MAX_VALUES + 1 if is_recursive else anchor_sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, value_count))
            value_count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start_count = open_collections.pop()
            anchor_sizes[anchor] = value_count - start_count
        elif isinstance(event, yaml.ScalarEvent):
            value_count += 1
        if len(open_collections) > MAX_DEPTH:
            raise UserError(f"{path} is nested more than {MAX_DEPTH} levels deep. Flatten it.")
        if value_count > MAX_VALUES:
            raise UserError(
                f"{path} contains more than {MAX_VALUES:,} values once aliases are expanded. Use fewer."
            )


def walk_nodes(node: yaml.Node | None) -> Iterator[yaml.Node]:
    """Yield `node` and every value below it. Mapping keys are not yielded."""
    if node is not None:
        yield node
    if isinstance(node, yaml.CollectionNode):
        for child in node.value:
            yield from walk_nodes(child[1] if isinstance(node, yaml.MappingNode) else child)


def reject_duplicate_keys(root: yaml.Node | None, path: Path) -> None:
    """Raise UserError if a mapping under `root` repeats a key."""
    for node in walk_nodes(root):
        seen_keys: set[str] = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if str(key.value) in seen_keys:
                raise UserError(f"{path}:{key.start_mark.line + 1}: {key.value!r} is given twice. Keep one.")
            seen_keys.add(str(key.value))


def reject_dropped_prefixes(text: str, path: Path) -> None:
    """Raise UserError if a value starts with `!` or `&word`, which YAML removes as a tag or an anchor."""
    events = list(yaml.parse(text, CoreSchemaLoader))
    used_anchors = {None, *(event.anchor for event in events if isinstance(event, yaml.AliasEvent))}
    for event in events:
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent) and event.start_mark:
            if event.tag and event.tag.startswith("!"):
                prefix = event.tag
            elif isinstance(event, yaml.ScalarEvent) and event.anchor not in used_anchors:
                prefix = f"&{event.anchor}"
            else:
                continue
            raise UserError(
                f"{path}:{event.start_mark.line + 1}: YAML would drop the leading {prefix!r}. "
                "Put the whole value in quotes."
            )


def reject_truncated_values(root: yaml.Node | None, text: str, path: Path) -> None:
    """Raise UserError if `#word` follows unquoted text, on its line or on an indented continuation line."""
    lines = [*_LINE_BREAK.split(text), "", ""]
    for parent in walk_nodes(root):
        for child in parent.value if isinstance(parent, yaml.CollectionNode) else ():
            node = child[1] if isinstance(parent, yaml.MappingNode) else child
            if not isinstance(node, yaml.ScalarNode) or node.style or node.tag not in _TEXT_TAGS:
                continue
            line_index = node.end_mark.line
            match = _UNSPACED_COMMENT.match(lines[line_index], node.end_mark.column)
            if not match and node.value and len(lines[line_index].rstrip()) == node.end_mark.column:
                line_index += 1
                match = _UNSPACED_COMMENT.match(lines[line_index])
                match = match if match and match.start(1) > parent.start_mark.column else None
            if match:
                raise UserError(
                    f"{path}:{line_index + 1}: YAML would drop the text from {match[1]!r} on as a comment. "
                    "Put the whole value in quotes, or add a space after '#' if it is a comment."
                )

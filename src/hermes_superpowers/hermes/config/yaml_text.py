"""Reads Hermes's `config.yaml` as Hermes does, and rewrites it with its layout preserved."""

import io
import re
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import SingleQuotedScalarString

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import read_bounded_bytes
from hermes_superpowers.core.yaml_syntax import check_yaml_limits
from hermes_superpowers.hermes.config import yaml_comments

BYTE_ORDER_MARK = "\ufeff"

type Config = dict[str, Any]


def read_text(path: Path) -> str:
    """Return the text of `path` with its byte order mark and line endings, or "" if it does not exist."""
    try:
        return read_bounded_bytes(path).decode() if path.exists() else ""
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8, so Hermes cannot read it. Save it as UTF-8.") from error


def parse_config(text: str, path: Path) -> Config:
    """Parse `text`, the content of `path`, as YAML 1.1 like Hermes. Raise UserError if it is invalid."""
    try:
        check_yaml_limits(text.encode(), path)
        data = yaml.load(text, yaml.CSafeLoader)
    except (yaml.YAMLError, ValueError) as error:
        location = _format_error_location(path, error)
        raise UserError(f"{location}: not valid YAML. Correct it, then try again.") from error
    if not isinstance(data, dict | None):
        raise UserError(f"{path} does not contain `key: value` settings. Correct it, then try again.")
    return data or {}


def read_config(home: Path) -> Config:
    """Return the settings in `config.yaml` of the Hermes home `home`."""
    return parse_config(read_text(home / "config.yaml"), home / "config.yaml")


def get_config_value(config: Any, key: str, default: Any = None) -> Any:
    """Return the value at the dotted `key` of `config`, or `default`."""
    for part in key.split("."):
        if not isinstance(config, dict) or part not in config:
            return default
        config = config[part]
    return config


def rewrite_config(text: str, desired: Config, path: Path, comments: dict[str, str]) -> str:
    """Return `text`, the content of `path`, changed as little as possible so that it parses as `desired`.

    `comments` has inline comments by dotted key. It gains those of removed keys, and loses those that are
    written back beside their key. Raise UserError, naming the line, if the YAML cannot be edited.
    """
    current = parse_config(text, path)
    if current == desired:
        return text
    body = text.removeprefix(BYTE_ORDER_MARK).replace("\r\n", "\n")
    try:
        edited = yaml_comments.restore_comment_lines(body, _dump_updated(body, current, desired))
    except YAMLError as error:
        raise UserError(
            f"{_format_error_location(path, error)}: cannot edit this YAML ({type(error).__name__}). "
            "Remove any duplicate key, or simplify the line."
        ) from error
    if parse_config(edited, path) != desired:
        marks = (token.start_mark for token in yaml.scan(body) if isinstance(token, yaml.AnchorToken))
        line_number = next((mark.line + 1 for mark in marks if mark), 1)
        raise UserError(
            f"{path}:{line_number}: cannot edit this YAML without changing other settings. "
            "Replace its anchors and aliases with their values."
        )
    comments.update(yaml_comments.find_inline_comments(body))
    edited = yaml_comments.restore_inline_comments(edited, comments)
    prefix = BYTE_ORDER_MARK if text.startswith(BYTE_ORDER_MARK) else ""
    return prefix + (edited.replace("\n", "\r\n") if "\r\n" in text else edited)


def _format_error_location(path: Path, error: Exception) -> str:
    """The parser's own message is not shown: it quotes the line, which may contain an API key."""
    mark = getattr(error, "problem_mark", None)
    return f"{path}:{mark.line + 1}" if mark else str(path)


def _dump_updated(text: str, current: Config, desired: Config) -> str:
    # The editor stays in YAML 1.2, where `off` is a string, so that it writes such words back unchanged.
    editor = YAML()
    editor.preserve_quotes = True
    editor.width = 1_000_000
    editor.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    first_indent = re.search(r"^ +(?=[^\s#])", text, re.MULTILINE)
    indent = max(len(first_indent[0]) if first_indent else 0, 2)
    offset = 0 if re.search(r"^( *)\w.*:\n\1- ", text, re.MULTILINE) else indent
    editor.indent(mapping=indent, sequence=offset + 2, offset=offset)
    output = io.StringIO()
    editor.dump(_update_node(editor.load(text), current, desired), output)
    return output.getvalue() if desired else ""


def _update_node(node: Any, current: Any, desired: Any) -> Any:
    if current == desired:
        return node
    if not (node and desired and isinstance(desired, dict | list) and type(current) is type(desired)):
        return _quote_ambiguous_strings(desired)
    if node.anchor.value:  # other keys share this node, and must keep its old value
        return _quote_ambiguous_strings(desired)
    return (_update_sequence if isinstance(desired, list) else _update_mapping)(node, current, desired)


def _update_mapping(node: Any, current: Any, desired: Any) -> Any:
    removed_keys = current.keys() - desired.keys()
    if node.merge and removed_keys:  # a merge key would supply the removed key again
        return _quote_ambiguous_strings(desired)
    for key in removed_keys:
        del node[key]
    for key, value in desired.items():
        if key not in current or current[key] != value:
            is_explicit = key in dict(node.non_merged_items())
            node[_quote_ambiguous_strings(key)] = (
                _update_node(node[key], current[key], value)
                if is_explicit
                else _quote_ambiguous_strings(value)
            )
    return node


def _update_sequence(node: Any, current: Any, desired: Any) -> Any:
    added_items = [item for item in desired if item not in current]
    if [item for item in current if item in desired] + added_items != desired:
        return _quote_ambiguous_strings(desired)
    for index in reversed(range(len(current))):
        if current[index] not in desired:
            del node[index]
    node.extend(map(_quote_ambiguous_strings, added_items))
    return node


def _quote_ambiguous_strings(value: Any) -> Any:
    """Quote the strings in `value` that YAML 1.1 would read as another type."""
    if isinstance(value, dict):
        return {_quote_ambiguous_strings(key): _quote_ambiguous_strings(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_quote_ambiguous_strings(item) for item in value]
    if isinstance(value, str) and (yaml.safe_dump(value).startswith("'") or value in ("y", "Y", "n", "N")):
        return SingleQuotedScalarString(value)
    return value

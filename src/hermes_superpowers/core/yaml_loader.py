"""Loads the YAML that users write into validated models. Every error names the file and the line."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError

from hermes_superpowers.core import yaml_syntax
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import read_bounded_bytes
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.core.yaml_syntax import TAG_PREFIX, CoreSchemaLoader

MAX_REPORTED_ERRORS = 20
_NUMBER_TAGS = (f"{TAG_PREFIX}int", f"{TAG_PREFIX}float")


class StrictModel(BaseModel):
    """A user-written document: an unknown key is an error, and an empty key takes its default."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known_keys = {field.alias or name for name, field in cls.model_fields.items()}
        unknown_keys = [key for key in data if key not in known_keys]
        errors = [
            InitErrorDetails(
                type=PydanticCustomError(
                    "unknown_key", "{reason}", {"reason": format_unknown_name_error("key", key, known_keys)}
                ),
                loc=(str(key),),
                input=key,
            )
            for key in unknown_keys[:MAX_REPORTED_ERRORS]
        ]
        if errors:
            raise ValidationError.from_exception_data(cls.__name__, errors)
        return {key: value for key, value in data.items() if value is not None}


def load_yaml[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    """Read `path` as `model`. Raise UserError if the file is unreadable or invalid."""
    return parse_yaml(read_bounded_bytes(path), path, model)


def parse_yaml[Model: BaseModel](content: bytes, path: Path, model: type[Model]) -> Model:
    """Parse `content`, which was read from `path`, as `model`. Raise UserError if it is invalid."""
    try:
        text = content.decode(json.detect_encoding(content))
        yaml_syntax.check_yaml_limits(text, path)
        yaml_syntax.reject_dropped_prefixes(text, path)
        root = yaml.compose(text, CoreSchemaLoader)
        yaml_syntax.reject_duplicate_keys(root, path)
        yaml_syntax.reject_truncated_values(root, text, path)
        data = yaml.load(text, CoreSchemaLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(
            f"{path}:{line}: not valid YAML: {error.problem}. "
            "Indent with spaces, and quote text that contains ': ' or starts with punctuation."
        ) from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise UserError(f"{path}: not readable text ({error}). Save it as UTF-8.") from error
    except (ValueError, LookupError) as error:  # such as `!!int` on a value that is not an integer
        raise UserError(f"{path}: a value does not match its `!!` tag ({error}). Remove the tag.") from error
    try:
        document = model.model_validate({} if data is None else data, context={"path": path})
    except ValidationError as error:
        problems = [
            f"{path}:{_find_line(root, item['loc'])}: {'.'.join(map(str, item['loc'])) or 'top level'}: "
            + item["msg"].removeprefix("Value error, ")
            + (" (put the whole value in quotes)" if item["type"] == "string_type" else "")
            for item in error.errors()[:MAX_REPORTED_ERRORS]
        ]
        raise UserError("\n".join(problems)) from error
    _reject_reformatted_numbers(root, document, path)
    return document


def _reject_reformatted_numbers(node: yaml.Node | None, value: Any, path: Path) -> None:
    """Raise UserError if a number such as `1.10` became another string, "1.1", in the validated `value`."""
    if isinstance(value, BaseModel):
        value = {
            field.alias or name: getattr(value, name) for name, field in type(value).model_fields.items()
        }
    if isinstance(node, yaml.MappingNode) and isinstance(value, dict):
        for key, child in node.value:
            _reject_reformatted_numbers(child, value.get(str(key.value)), path)
    elif isinstance(node, yaml.SequenceNode) and isinstance(value, list | tuple):
        for child, item in zip(node.value, value, strict=False):
            _reject_reformatted_numbers(child, item, path)
    elif node and node.tag in _NUMBER_TAGS and isinstance(value, str) and value != node.value:
        raise UserError(
            f"{path}:{node.start_mark.line + 1}: YAML would read {node.value} as the number {value}. "
            "Put the value in quotes."
        )


def _find_line(node: yaml.Node | None, location: Sequence[int | str]) -> int:
    line_index = 0
    for part in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            line_index, node = node.value[part].start_mark.line, node.value[part]
        elif isinstance(node, yaml.MappingNode):
            matches = ((key.start_mark.line, value) for key, value in node.value if key.value == part)
            line_index, node = next(matches, (line_index, node))
    return line_index + 1

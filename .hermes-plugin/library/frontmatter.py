"""Parses the flat string fields of a SKILL.md's front matter.

Current Hermes has no PyYAML, and the files are untrusted. This parser expands no alias and reads two levels,
so its time is linear in the length of the file.
"""

import re
from collections.abc import Iterator

_FRONTMATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"""([ \t]*+)["']?([\w.-]++)["']?[ \t]*+:(.*)""")
_QUOTED = re.compile(r""""((?>(?:[^"\\]|\\.)*))"|'((?>(?:[^']|'')*))'""", re.DOTALL)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|\n[ \t]*|.)")
_COMMENT = re.compile(r"(?:^|[ \t])#.*", re.MULTILINE)
_FLOW_ITEM = re.compile(r"""(?:"[^"]*+"|'[^']*+'|[^,{}])+""")


def split_frontmatter(text: str) -> tuple[dict[str, str], str]:
    """Return the fields of `text`, with lower-case keys and single-line values, and its body.

    A key under `metadata` is returned as `metadata.KEY`. Text with no front matter has no fields.
    """
    match = _FRONTMATTER.match(text)
    if not match:
        return {}, text.strip()
    fields = {}
    for key, value in _iterate_entries(match[1]):
        if key != "metadata":
            fields[key] = _parse_scalar(value)
            continue
        if value.lstrip().startswith("{"):
            value = "\n".join(item.strip() for item in _FLOW_ITEM.findall(value))
        fields |= {
            f"metadata.{nested_key}": _parse_scalar(raw) for nested_key, raw in _iterate_entries(value)
        }
    return fields, text[match.end() :].strip()


def _iterate_entries(block: str) -> Iterator[tuple[str, str]]:
    """Yield each key at the indentation of the first key, with the raw text up to the next key."""
    entries: list[tuple[str, list[str]]] = []
    indent = None
    for line in block.split("\n"):
        entry = _ENTRY.match(line)
        if entry and indent in (None, entry[1]):
            indent = entry[1]
            entries.append((entry[2].lower(), [entry[3]]))
        elif entries and not line.startswith(f"{indent}#"):
            entries[-1][1].append(line)
    return ((key, "\n".join(lines)) for key, lines in entries)


def _parse_scalar(raw: str) -> str:
    raw = raw.strip()
    quoted = _QUOTED.match(raw)
    if raw.startswith(("|", ">")):
        value = raw.partition("\n")[2]
    elif quoted and not _COMMENT.sub("", raw[quoted.end() :]).strip():
        value = quoted[2].replace("''", "'") if quoted[1] is None else _ESCAPE.sub(_decode_escape, quoted[1])
    else:
        value = "" if raw in ("~", "null") else _COMMENT.sub("", raw)
    # Escapes may encode a surrogate pair, as in JSON, or a lone surrogate, which UTF-8 cannot encode.
    return " ".join(value.encode("utf-16", "surrogatepass").decode("utf-16", "replace").split())


def _decode_escape(match: re.Match[str]) -> str:
    code = match[1]
    if code[0] == "\n":
        return ""
    if len(code) > 1:
        return chr(int(code[1:], 16))
    return " " if code in "ntrfvNLP_" else code

"""The stream-json lines that Claude Code reads and writes."""

import json
from collections.abc import Mapping
from typing import Any

from hermes_superpowers.core.async_processes import MAX_LINE_BYTES, ChildProcess

Frame = dict[str, Any]

STREAM_FLAGS = ("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose")


class StreamEndedError(Exception):
    """Claude Code stopped before it answered. The message has its exit code and the end of its stderr."""


async def write_frame(child: ChildProcess, frame: Mapping[str, Any]) -> None:
    child.stdin.write(json.dumps(frame).encode() + b"\n")
    try:
        await child.stdin.drain()
    except ConnectionError as error:
        raise StreamEndedError(f"Claude Code {await child.describe_exit()}") from error


async def read_frame(child: ChildProcess) -> Frame:
    """The next frame. Other lines, such as a wrapper script's greeting, are passed over."""
    while True:
        try:
            line = await child.stdout.readline()
        except ValueError as error:
            raise StreamEndedError(
                f"Claude Code wrote a line of more than {MAX_LINE_BYTES:,} bytes"
            ) from error
        if not line:
            raise StreamEndedError(f"Claude Code {await child.describe_exit()}")
        try:
            frame = json.loads(line)
        except ValueError:
            continue
        if isinstance(frame, dict) and "type" in frame:
            return frame


def build_control_request(subtype: str, **fields: Any) -> Frame:
    """A request such as `initialize`. Its `control_response` carries `subtype` as the `request_id`."""
    return {"type": "control_request", "request_id": subtype, "request": {"subtype": subtype, **fields}}

"""What the user saw on the terminal, apart from the echo of their own input."""

import re

from hermes_superpowers.evals.evidence.model import Evidence, TerminalOutput
from hermes_superpowers.evals.evidence.transcript import StepText, Transcript

_MIN_WRAPPED_ECHO_CHARS = 30
_BOX_BORDERS = re.compile(r"(?m)^[ │]+|[ │]+$")
_PLUGIN_NOTICE = re.compile(r"(?m)^\W*(Superpowers: .*)")


def list_displayed_texts(evidence: Evidence) -> list[StepText]:
    """Return each terminal output as one line, so that a pattern matches across wrapped lines."""
    typed_text = "\n".join(turn.text for turn in evidence.turns)
    typed_lines = set(map(str.strip, typed_text.splitlines()))

    def is_echo(line: str) -> bool:
        return line in typed_lines or (len(line) >= _MIN_WRAPPED_ECHO_CHARS and line in typed_text)

    texts = []
    for output in evidence.terminal_outputs or []:
        lines = _BOX_BORDERS.sub("", output.text).splitlines()
        displayed_lines = (line for line in lines if not is_echo(line.lstrip("●❯ ")))
        texts.append(StepText(output.step_count, " ".join(" ".join(displayed_lines).split())))
    return texts


def list_notices(evidence: Evidence) -> list[StepText]:
    """Return the lines that the plugin printed for the user, such as its summary of a turn."""
    return [notice for output in evidence.terminal_outputs or [] for notice in _find_notices(output)]


def get_final_report(transcript: Transcript) -> str:
    """Return what the user was told at the end: the last reply and the plugin's notices in the last turn.

    An earlier turn counts too if no file has changed since, because its report is still current.
    """
    evidence = transcript.evidence
    last_change = max((change.next_step_number for change in transcript.list_changes()), default=0)
    turn_ends = {turn.step_count for turn in evidence.turns if turn.kind != "approval"}
    turn_ends |= {reply.step_number for reply in transcript.replies[-1:]}
    # Subagent and auxiliary requests can follow the last reply of a turn.
    final_replies = {
        max((r for r in transcript.replies if r.step_number <= end), default=StepText(0, ""))
        for end in turn_ends
    }
    reports = [*sorted(final_replies), *list_notices(evidence)]
    first_step_number = min(last_change, max(turn_ends, default=0))
    return "\n".join(text for step_number, text in reports if step_number >= first_step_number)


def _find_notices(output: TerminalOutput) -> list[StepText]:
    return [StepText(output.step_count, text.strip()) for text in _PLUGIN_NOTICE.findall(output.text)]

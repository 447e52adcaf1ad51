"""The report as one self-contained HTML page. It has no script, and escapes all text from a trial."""

import re
from collections.abc import Iterator

import jinja2

from hermes_superpowers.core.terminal_text import strip_control_characters
from hermes_superpowers.evals.evidence.timeline import build_timeline
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.reports.comparisons import P_VALUE_EXPLANATION, format_p_value
from hermes_superpowers.evals.reports.summary import RunSummary
from hermes_superpowers.evals.reports.tallies import format_cost, format_measures
from hermes_superpowers.evals.runs.store import RunStore

MAX_TEXT_LENGTH = 4000


def render_page(run: RunStore, summary: RunSummary) -> Iterator[str]:
    """Yield the page in chunks, reading the evidence of one trial of `run` at a time."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        cost=format_cost,
        p_value=format_p_value,
        measures=format_measures,
        shorten=_shorten_text,
    )
    return environment.get_template("page.html").generate(
        summary=summary,
        p_value_explanation=P_VALUE_EXPLANATION,
        load_evidence=run.load_evidence,
        list_events=lambda evidence: build_timeline(Transcript(evidence)),
    )


def _shorten_text(text: str) -> str:
    """Remove terminal escapes. Keep both ends of a long text, because a test run ends with its summary."""
    text = strip_control_characters(re.sub(r"\x1b\[[\d;]*[A-Za-z]", "", text))
    if len(text) <= MAX_TEXT_LENGTH:
        return text
    half = MAX_TEXT_LENGTH // 2
    return f"{text[:half]}\n[{len(text) - MAX_TEXT_LENGTH:,} characters omitted]\n{text[-half:]}"

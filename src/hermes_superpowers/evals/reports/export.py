"""Writes a run's report in each format."""

import json
from pathlib import Path
from typing import Literal

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.reports.atif import build_trajectory
from hermes_superpowers.evals.reports.junit import render_junit
from hermes_superpowers.evals.reports.page import render_page
from hermes_superpowers.evals.reports.summary import RunSummary
from hermes_superpowers.evals.runs.store import RunStore

ReportFormat = Literal["html", "json", "junit", "atif"]
_DEFAULT_NAMES = frozendict(html="report.html", json="report.json", junit="junit.xml", atif="atif")


def export_report(
    run: RunStore, summary: RunSummary, report_format: ReportFormat, output: Path | None
) -> Path:
    """Write the report to `output`, or into the run's directory, and return its path.

    For `atif` the path is a directory. Raise UserError if it cannot be written.
    """
    path = output or run.directory / _DEFAULT_NAMES[report_format]
    try:
        (path if report_format == "atif" else path.parent).mkdir(parents=True, exist_ok=True)
        if report_format == "atif":
            for verdict in summary.trials:
                if trajectory := build_trajectory(verdict, run.load_evidence(verdict.trial_id)):
                    (path / f"{verdict.trial_id}.json").write_text(json.dumps(trajectory, indent=2))
            return path
        with path.open("w", encoding="utf-8", errors="replace") as file:
            if report_format == "html":
                file.writelines(render_page(run, summary))
            else:
                file.write(
                    render_junit(summary) if report_format == "junit" else summary.model_dump_json(indent=2)
                )
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Choose another --output.") from error
    return path

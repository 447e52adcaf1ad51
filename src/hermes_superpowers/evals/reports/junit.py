"""JUnit XML, with a suite for each arm and a case for each trial."""

import re
from xml.etree import ElementTree

from hermes_superpowers.core.terminal_text import strip_control_characters
from hermes_superpowers.evals.reports.summary import RunSummary

_TAGS = frozendict(fail="failure", indeterminate="error")


def _strip_invalid_characters(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "", strip_control_characters(text))


def render_junit(summary: RunSummary) -> str:
    """Return `summary` as an XML document. An indeterminate trial is an error, not a failure."""
    root = ElementTree.Element("testsuites", name=f"superpowers eval {summary.run_id}")
    for arm in (tally.arm for tally in summary.arms):
        trials = [trial for trial in summary.trials if trial.arm == arm]
        counts = {f"{tag}s": str(sum(t.outcome == outcome for t in trials)) for outcome, tag in _TAGS.items()}
        suite = ElementTree.SubElement(root, "testsuite", counts, name=arm, tests=str(len(trials)))
        properties = ElementTree.SubElement(suite, "properties")
        for name, value in (("model", summary.notice), ("partial", str(summary.is_partial).lower())):
            ElementTree.SubElement(properties, "property", name=name, value=_strip_invalid_characters(value))
        for trial in trials:
            names = {"classname": arm, "name": _strip_invalid_characters(f"{trial.scenario} #{trial.repeat}")}
            case = ElementTree.SubElement(suite, "testcase", names, time=f"{trial.duration_seconds:.2f}")
            if tag := _TAGS.get(trial.outcome):
                element = ElementTree.SubElement(case, tag, message=_strip_invalid_characters(trial.reason))
                lines = (
                    f"{finding.outcome}: {finding.label}: {finding.reason}" for finding in trial.findings
                )
                element.text = _strip_invalid_characters("\n".join(lines))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True)

"""Finds scenarios by bundled name, by path, or by the path of a directory of them."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.core.yaml_loader import load_yaml
from hermes_superpowers.evals.scenarios.model import Scenario
lazy from hermes_superpowers.evals.quorum.scenario import load_quorum_scenario

QUORUM_FILE = "story.md"
_SCENARIO_FILES = ("scenario.yaml", "scenario.yml", QUORUM_FILE)


def get_bundled_directory() -> Path:
    """Return the directory of the scenarios that ship with the command."""
    return paths.get_bundle_directory() / "evals/scenarios"


def find_sources(references: Sequence[str]) -> list[Path]:
    """Return the scenario files that `references` name, or all bundled ones if it is empty.

    Raise UserError if a reference matches no scenario.
    """
    bundled_directory = get_bundled_directory()
    sources: list[Path] = []
    for reference in references or [str(bundled_directory)]:
        path = Path(reference).expanduser()
        matches = (_list_sources(path) or _list_sources(bundled_directory / reference)) if reference else []
        if not matches and reference and path.is_dir():
            raise UserError(
                f"{path} contains no scenario.yaml or {QUORUM_FILE}. Create one with `superpowers eval new`."
            )
        if not matches and "/" in reference:
            raise UserError(f"{path} does not exist. Give the path of a scenario, or of a directory of them.")
        if not matches:
            bundled_names = (directory.name for directory in bundled_directory.iterdir())
            raise UserError(format_unknown_name_error("scenario", reference, bundled_names))
        sources += matches
    return list(dict.fromkeys(source.resolve() for source in sources))


def _list_sources(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.exists() else []
    if source := _find_source(path):
        return [source]
    return [source for child in sorted(path.iterdir()) if child.is_dir() and (source := _find_source(child))]


def _find_source(directory: Path) -> Path | None:
    return next((path for path in sorted(directory.iterdir()) if path.name.lower() in _SCENARIO_FILES), None)


def load_scenario(source: Path) -> Scenario:
    """Return the scenario in the file `source`. Raise UserError if it is invalid."""
    return load_quorum_scenario(source) if source.name.lower() == QUORUM_FILE else load_yaml(source, Scenario)


def load_scenarios(references: Sequence[str], tags: Sequence[str] = ()) -> list[Scenario]:
    """Return the scenarios that `references` name and that have any of `tags`, if there are tags.

    Raise UserError for an invalid scenario, an unknown tag or a duplicate name.
    """
    scenarios = [load_scenario(source) for source in find_sources(references)]
    known_tags = {tag for scenario in scenarios for tag in scenario.tags}
    for tag in set(tags) - known_tags:
        raise UserError(format_unknown_name_error("tag", tag, known_tags))
    for name, count in Counter(scenario.name for scenario in scenarios).items():
        if count > 1:
            raise UserError(f"{count} scenarios are named {name!r}. Rename one, or run them separately.")
    return [scenario for scenario in scenarios if not tags or set(tags) & set(scenario.tags)]


def load_runnable_scenarios(
    references: Sequence[str], tags: Sequence[str], notify: Callable[[str], None]
) -> list[Scenario]:
    """Like `load_scenarios`, but skip those that cannot run here and report each to `notify`.

    Raise UserError if such a scenario is named by its own path, or if none remains.
    """
    named_paths = {Path(reference).expanduser().resolve() for reference in references}
    scenarios = []
    for scenario in load_scenarios(references, tags):
        is_named = bool(named_paths & {scenario.source, scenario.source.parent})
        if not (reason := scenario.get_skip_reason(is_named=is_named)):
            scenarios.append(scenario)
        elif is_named:
            raise UserError(f"{scenario.name} cannot run: {reason}")
        else:
            notify(f"Skipping {scenario.name}: {reason}")
    if not scenarios:
        raise UserError("None of these scenarios can run here, for the reasons above.")
    return scenarios


def get_reference(scenario: Scenario) -> str:
    """Return the reference that a run stores. A bundled scenario's is its name, so that runs can be moved."""
    return scenario.name if scenario.source.is_relative_to(get_bundled_directory()) else str(scenario.source)

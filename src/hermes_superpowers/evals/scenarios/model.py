"""A scenario: the user's messages, the project, and the checks on the result."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PrivateAttr, StringConstraints, ValidationInfo, field_validator, model_validator

from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.core.yaml_loader import StrictModel
from hermes_superpowers.evals.evidence.model import Evidence
from hermes_superpowers.evals.grading.checks import AnyCheck
from hermes_superpowers.evals.grading.checks.base import Pattern, RelativePath
from hermes_superpowers.evals.grading.checks.skills import SkillBeforeWrite, SkillLoaded
from hermes_superpowers.evals.sandbox.client import Sandbox
from hermes_superpowers.evals.sandbox.files import (
    FileEntry,
    FileMap,
    encode_texts,
    hash_files,
    prefix_paths,
    read_directory,
)
from hermes_superpowers.evals.scenarios import repository
from hermes_superpowers.evals.scenarios.repository import Repository
from hermes_superpowers.evals.scenarios.script import ScriptStep
from hermes_superpowers.evals.scenarios.skill_files import SkillSet, read_skills, resolve_skill_entries
from hermes_superpowers.evals.scenarios.workspace import (
    WORKSPACE,
    ProjectContent,
    create_workspace,
    install_dependencies,
    run_script,
)

NonEmptyText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def _create_optional_field() -> Any:
    """Return a field that is omitted from the digest while it is unset, so that stored digests stay valid."""
    return Field(None, exclude_if=lambda value: value is None)


def _get_source(info: ValidationInfo) -> Path:
    source: Path = (info.context or {}).get("path", Path("scenario.yaml"))
    return source.absolute()


class ConditionalReply(StrictModel):
    when: Pattern
    """Searched for, in any letter case, in the agent's last message or question."""
    say: NonEmptyText
    """The user's reply."""
    times: int = Field(1, ge=1)
    """The maximum number of uses."""


class Scenario(StrictModel):
    title: NonEmptyText
    """What a pass shows."""
    user: list[NonEmptyText] = Field(min_length=1)
    """The user's turns, in order. Slash commands work."""
    checks: list[AnyCheck] = Field(min_length=1)
    """All must pass."""
    replies: list[ConditionalReply] = Field(default_factory=list)
    """Tried whenever the agent stops or asks, before the next turn of `user`."""
    persona: NonEmptyText | None = None
    """With `--user-model`, a model plays this person once `user` and `replies` are used up."""
    criteria: list[NonEmptyText] = Field(default_factory=list)
    """Prose for `--judge-model`. Without a judge they are reported as not graded."""
    files: dict[RelativePath, str] = Field(default_factory=dict)
    """The project's files, committed on branch `main`. They are written over the fixture."""
    fixture: Path | None = None
    """A directory or git repository to start from: a path relative to the scenario file, a name in
    `fixtures/` two levels up, or a bundled fixture. A repository's ignored files and history are omitted."""
    commit: NonEmptyText | None = _create_optional_field()
    """Use this commit of the `fixture` repository instead of its working files."""
    dependencies: NonEmptyText | None = _create_optional_field()
    """A shell script that installs dependencies into the workspace or the home directory. It runs once for
    a run, with a network, and each trial gets a copy of the result."""
    dependencies_commit: NonEmptyText | None = _create_optional_field()
    """Run `dependencies` on this earlier commit, so that several scenarios share one install."""
    setup: str | None = None
    """A shell script that runs in the workspace of each trial, after the first commit."""
    pre: list[AnyCheck] = Field(default_factory=list)
    """Checks on the workspace before the agent starts. If one fails, the trial is `indeterminate`."""
    skills: dict[RelativePath, str | Path] = Field(default_factory=dict)
    """Plain Hermes skills: for each name, the text of a SKILL.md or the path of a skill, relative to the
    scenario file. A list of paths also works. `--skill` replaces a skill of the same name."""
    bundled_skills: dict[RelativePath, str] = Field(default_factory=dict)
    """The text of a SKILL.md for each name, marked as an unmodified copy of a skill that Hermes bundles."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """The plugin's settings. An arm's settings override these."""
    hermes_config: dict[str, Any] = Field(default_factory=dict)
    """Merged into Hermes's `config.yaml`."""
    approvals: Literal["auto", "deny"] = "auto"
    """`auto` allows Hermes's approval prompts, except for a live model in the `local` sandbox."""
    network: bool = False
    """Give the container a network."""
    timeout: float = Field(900, gt=0, le=86_400)
    """The limit on the conversation, in seconds. A trial that exceeds it is `indeterminate`."""
    max_steps: int = Field(150, gt=0)
    """The trial stops at this many model requests. It can then fail, but not pass."""
    scripts: dict[str, list[ScriptStep]] = Field(default_factory=dict)
    """Scripted models, by name. The first is the default."""
    tags: list[str] = Field(default_factory=list)
    """For selecting scenarios with `--tag`."""

    workspace: ClassVar[str] = WORKSPACE
    is_native: ClassVar[bool] = True
    """False for a scenario in quorum's format, to which the rules of `eval check` do not apply."""
    _source: Path = PrivateAttr()
    _embedded_content: ProjectContent | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _store_source(self, info: ValidationInfo) -> Self:
        self._source = _get_source(info)
        if self.fixture and not self.commit and not _is_checkout(self.fixture):
            for link in (path for path in self.fixture.rglob("*") if path.is_symlink()):
                raise ValueError(f"{link} is a symbolic link, which is not copied; create it in `setup`")
        return self

    @field_validator("files", mode="before")
    @classmethod
    def _allow_empty_files(cls, files: Any) -> Any:
        if not isinstance(files, dict):
            return files
        return {name: "" if text is None else text for name, text in files.items()}

    @field_validator("fixture")
    @classmethod
    def _resolve_fixture(cls, name: Path, info: ValidationInfo) -> Path:
        directory = _get_source(info).parent
        parents = [
            directory,
            directory.parent.parent / "fixtures",
            paths.get_bundle_directory() / "evals/fixtures",
        ]
        for parent in parents:
            if (fixture := parent / name.expanduser()).is_dir():
                return fixture.resolve()
        known_names = {path.name for parent in parents for path in parent.glob("*/")}
        raise ValueError(format_unknown_name_error("fixture", str(name), known_names))

    @field_validator("commit", "dependencies_commit")
    @classmethod
    def _resolve_commit(cls, revision: str, info: ValidationInfo) -> str:
        if not info.data.get("fixture"):
            raise ValueError("it needs `fixture`, the path of a git repository")
        try:
            return Repository.open(info.data["fixture"]).resolve_commit(revision)
        except UserError as error:
            raise ValueError(str(error)) from error

    @field_validator("skills", mode="before")
    @classmethod
    def _resolve_skill_paths(cls, skills: Any, info: ValidationInfo) -> Any:
        try:
            return resolve_skill_entries(skills, _get_source(info).parent)
        except UserError as error:
            raise ValueError(str(error)) from error

    @property
    def source(self) -> Path:
        """The scenario's file."""
        return self._source

    @property
    def name(self) -> str:
        return self._source.parent.name if self._source.stem.lower() == "scenario" else self._source.stem

    def get_skip_reason(self, *, is_named: bool = False) -> str | None:
        """Return why the scenario cannot run here, if it cannot. `is_named`: the user gave its own path."""
        return None

    def read_project_files(self) -> FileMap:
        """Return the project's regular files, except those that come from `commit`."""
        files: FileMap = {}
        if self.fixture and not self.commit and _is_checkout(self.fixture):
            for name in repository.list_working_files(self.fixture):
                if not (path := self.fixture / name).is_symlink():
                    files[name] = FileEntry(path.read_bytes(), os.access(path, os.X_OK))
        elif self.fixture and not self.commit:
            files = read_directory(self.fixture)
        return files | encode_texts(self.files)

    def read_skills(self) -> SkillSet:
        """Return `skills` and `bundled_skills`."""
        texts = {name: value for name, value in self.skills.items() if isinstance(value, str)}
        bundled_skills = SkillSet.from_texts(self.bundled_skills, is_bundled=True)
        return bundled_skills.merge_skills(SkillSet.from_texts(texts)).merge_skills(
            read_skills(self._skill_directories)
        )

    @property
    def _skill_directories(self) -> dict[str, Path]:
        return {name: value for name, value in self.skills.items() if isinstance(value, Path)}

    def compute_digest(self) -> str:
        """Return a digest of everything that the agent receives. Checks are omitted, to allow regrading."""
        excluded_keys: dict[str, Any] = dict.fromkeys(("title", "tags", "checks", "pre", "fixture"), True)
        settings = self.model_dump_json(
            exclude=excluded_keys | {"skills": set(self._skill_directories)}, by_alias=True
        )
        skill_files = prefix_paths("../skills", read_skills(self._skill_directories).files)
        return hash_files(self.read_project_files() | skill_files, settings)

    def embed_project(self) -> Self:
        """Return a copy that contains its project, for a machine that does not have the fixture."""
        scenario = self.model_copy()
        scenario._embedded_content = self._read_content(self.commit)
        return scenario

    def _read_content(self, commit: str | None) -> ProjectContent:
        if self._embedded_content:
            return self._embedded_content
        if self.fixture and commit:
            own_path = self._source.parent if self._source.parent.name == self.name else self._source
            pack = repository.pack_commit(Repository.open(self.fixture), commit, own_path.resolve())
        elif self.fixture and _is_checkout(self.fixture):
            pack = repository.pack_working_files(self.fixture)
        else:
            return ProjectContent(None, self.read_project_files())
        return ProjectContent(pack, encode_texts(self.files))

    def prepare_workspace(self, sandbox: Sandbox) -> str:
        """Create the workspace and return Hermes's start directory. Raise TrialError on failure."""
        content = self._read_content(self.commit)
        create_workspace(sandbox, content)
        if self.dependencies:
            # An embedded project has only its own commit, whose install no other scenario may receive.
            shared_commit = None if self._embedded_content else self.dependencies_commit
            tree = shared_commit or (content.pack and content.pack.tree)
            key = (self.fixture, tree, hash_files(content.files))
            install_dependencies(
                sandbox, self.dependencies, key, lambda: self._read_content(shared_commit or self.commit)
            )
        if self.setup:
            run_script(sandbox, "setup", self.setup)
        return self.workspace

    def open_probe_environment(
        self, sandbox: Sandbox, evidence: Evidence
    ) -> AbstractContextManager[Mapping[str, str]]:
        """Return a context in which the checks' commands run. Its value is their environment."""
        return nullcontext({})

    def list_expected_skills(self) -> list[str]:
        """Return the skills that the checks require the model to load."""
        return [check.skill for check in self.checks if isinstance(check, SkillLoaded | SkillBeforeWrite)]

    def get_script(self, name: str | None) -> list[ScriptStep]:
        """Return the script `name`, or the first. Without scripts: load the expected skills, then write."""
        if self.scripts:
            return self.scripts[name or next(iter(self.scripts))]
        write = {"write_file": {"path": "src/scripted.js", "content": "// Written by the scripted model.\n"}}
        loads = [ScriptStep(load=skill) for skill in dict.fromkeys(self.list_expected_skills())]
        return [*loads, ScriptStep(calls=[write])]


def _is_checkout(directory: Path) -> bool:
    return (directory / ".git").exists()

"""The plugin's state for one conversation. It is stored, since compaction removes skills from history."""

from dataclasses import dataclass, field

from ..files import JsonObject
from ..gate.state import GateState
from ..settings import Mode

RECORD_VERSION = 1
SUBAGENT_PLATFORM = "subagent"
"""The `platform` that Hermes 0.19.0 reports for a subagent."""


@dataclass
class InjectionState:
    """What the injector needs to keep consecutive requests byte-stable."""

    preloaded_skill_name: str = ""
    """The skill in the system prompt."""
    restored_skill_name: str = ""
    """The skill added to every request since the last compaction."""
    message_count: int = 0
    """In the previous request."""


@dataclass
class UsageCounters:
    """The figures of `/superpowers status`."""

    request_count: int = 0
    load_counts: dict[str, int] = field(default_factory=dict)
    blocked_write_count: int = 0
    last_request_chars: int = 0
    total_chars: int = 0

    def record_skill_load(self, name: str) -> None:
        """Count a load of the skill `name`."""
        self.load_counts[name] = self.load_counts.get(name, 0) + 1

    def record_request(self, injected_chars: int) -> None:
        """Count a request that contains `injected_chars` characters of bootstrap and skills."""
        self.request_count += 1
        self.last_request_chars = injected_chars
        self.total_chars += injected_chars


@dataclass
class Conversation:
    """Mutate an instance only inside `ConversationRegistry.open`."""

    id: str
    platform: str = ""
    parent_id: str = ""
    """The conversation that delegated to this one."""
    mode: Mode | None = None
    """Set by `/superpowers <mode>`."""
    terminal_directory: str = ""
    """At the start of the latest turn."""
    gate: GateState = field(default_factory=GateState)
    injection: InjectionState = field(default_factory=InjectionState)
    usage: UsageCounters = field(default_factory=UsageCounters)
    saved_at: float = 0

    @property
    def is_subagent(self) -> bool:
        return bool(self.parent_id) or self.platform == SUBAGENT_PLATFORM

    def create_subagent(self, child_id: str, mode: Mode) -> "Conversation":
        """Return the conversation of the subagent `child_id`, fixed to `mode`."""
        return Conversation(child_id, self.platform, self.id, mode, gate=self.gate.create_subagent_state())

    def to_record(self) -> JsonObject:
        """Return the stored form. Its keys are a file format, independent of the attribute names."""
        return {
            "version": RECORD_VERSION,
            "id": self.id,
            "platform": self.platform,
            "parent": self.parent_id,
            "mode": self.mode or "",
            "folder": self.terminal_directory,
            **self.gate.to_record(),
            "preloaded": self.injection.preloaded_skill_name,
            "restored": self.injection.restored_skill_name,
            "messages": self.injection.message_count,
            "requests": self.usage.request_count,
            "loads": self.usage.load_counts,
            "holds": self.usage.blocked_write_count,
            "chars_now": self.usage.last_request_chars,
            "chars_sent": self.usage.total_chars,
            "saved_at": self.saved_at,
        }

    @classmethod
    def from_record(cls, record: JsonObject) -> "Conversation":
        """Inverse of `to_record`. Raises KeyError, TypeError or ValueError for an invalid `record`."""
        if record["version"] != RECORD_VERSION:
            raise ValueError(f"version is {record['version']!r}, expected {RECORD_VERSION}")
        return cls(
            id=record["id"],
            platform=record["platform"],
            parent_id=record["parent"],
            mode=Mode(record["mode"]) if record["mode"] else None,
            terminal_directory=record["folder"],
            gate=GateState.from_record(record),
            injection=InjectionState(record["preloaded"], record["restored"], int(record["messages"])),
            usage=UsageCounters(
                request_count=int(record["requests"]),
                load_counts=dict(record["loads"]),
                blocked_write_count=int(record["holds"]),
                last_request_chars=int(record["chars_now"]),
                total_chars=int(record["chars_sent"]),
            ),
            saved_at=float(record["saved_at"]),
        )

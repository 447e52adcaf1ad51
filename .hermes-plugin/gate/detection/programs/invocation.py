"""A program name with its arguments, which is the input of every program rule."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace

from ..change_set import ChangeSet
from ..source_paths import UNKNOWN

Stream = Callable[[], str]
"""The text on a pipe, evaluated lazily."""


def read_unknown() -> str:
    return UNKNOWN


@dataclass
class ParsedOptions:
    """Flags and operands. Each `flags` parameter is a space-separated list of alternative flags."""

    values_by_flag: dict[str, list[str]]
    operands: list[str]

    def has_flag(self, flags: str) -> bool:
        return not self.values_by_flag.keys().isdisjoint(flags.split())

    def get_values(self, flags: str) -> list[str]:
        return [value for flag in flags.split() for value in self.values_by_flag.get(flag, ())]

    def get_value(self, flags: str, default: str = "") -> str:
        return next(iter(self.get_values(flags)), default)


@dataclass
class Invocation:
    changes: ChangeSet
    cwd: str
    name: str
    args: list[str]
    stdin: Stream
    evaluate_program: Callable[["Invocation"], Stream | None]
    """Evaluates a nested invocation."""
    evaluate_shell: Callable[[str, str, list[str]], None]
    """Evaluates shell text, given its working directory and its arguments from `$0` on."""

    def resolve_path(self, word: str) -> str:
        return self.changes.paths.resolve(word, self.cwd)

    def read_input(self, files: list[str]) -> str:
        return (
            self.changes.read_text(self.resolve_path(files[0])) if files and files[0] != "-" else self.stdin()
        )

    def with_directory(self, directory: str) -> "Invocation":
        return replace(self, cwd=self.resolve_path(directory)) if directory else self

    def run_program(self, words: list[str]) -> Stream | None:
        return self.evaluate_program(replace(self, name=words[0], args=words[1:])) if words else None

    def parse_options(
        self, value_flags: str = "", *, attached_flags: Container[str] = (), stop_at_operand: bool = False
    ) -> ParsedOptions:
        """Split the arguments as getopt does.

        `value_flags` take a value, and the letters of `attached_flags` take the rest of their word.
        With `stop_at_operand`, options end at the first operand.
        """
        options = ParsedOptions({}, [])
        takes_value = value_flags.split()
        words = iter(self.args)
        for word in words:
            if word == "--":
                options.operands += words
            elif word == "-" or not word.startswith("-"):
                options.operands += [word, *words] if stop_at_operand else [word]
            elif word.startswith("--") or word in takes_value:
                flag, equals, value = word.partition("=")
                value = next(words, "") if flag in takes_value and not equals else value
                options.values_by_flag.setdefault(flag, []).append(value)
            else:
                for index, letter in enumerate(word[1:32], 2):
                    flag = f"-{letter}"
                    value = word[index:] or next(words, "") if flag in takes_value else ""
                    options.values_by_flag.setdefault(flag, []).append(value)
                    if flag in takes_value or letter in attached_flags:
                        break
        return options

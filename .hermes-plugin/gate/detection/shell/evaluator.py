"""Evaluates shell text statically: directories, variables, loops, pipes and redirects.

Every branch is assumed to run. Patterns are expanded only by writes, so reads cause no file system access.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from ..change_set import ChangeSet
from ..programs.invocation import Invocation, Stream, read_unknown
from ..programs.registry import evaluate_invocation
from ..source_paths import UNKNOWN, has_source_name
from .parser import (
    MAX_TOKENS,
    VARIABLE,
    Redirect,
    ShellCommand,
    ShellScript,
    Word,
    WordPart,
    parse_shell,
    unescape,
)

MAX_WORD_LENGTH = 2 * 1024 * 1024
MAX_ITERATIONS = 32
MAX_EXPANDED_LENGTH = 64 * 1024

ASSIGNMENT = re.compile(r"([A-Za-z_]\w{0,64})=")
BRACES = re.compile(r"\{([^{},]*+,[^{}]*+)\}")
PARAMETER_EXPANSION = re.compile(r"(\w+)(%%?|##?|:?-|//?|\[[@*]\])(.*)")
OPENING_CD = re.compile(r"\s{0,8}cd [^\n;&|]{1,256}(?:&&|;|\n)")
# A redirect with no quote or newline after it cannot be inside a string or here-document.
LAST_REDIRECT = re.compile(r"""\s>>? ?[^'"`\n]++\s*+\Z""")


def evaluate_shell(changes: ChangeSet, text: str, cwd: str, arguments: list[str]) -> None:
    """Record in `changes` the writes of `text`, run in `cwd` with `arguments` from `$0` on."""
    script, token_count = parse_shell(text)
    if token_count > MAX_TOKENS:
        evaluate_shell(changes, _abbreviate_command(text), cwd, [])
    variables = {str(index): value for index, value in enumerate(arguments)}
    if arguments:
        variables["@"] = "\n".join(arguments[1:])
    changes.consume_steps(token_count // 2 + len(text) // 4096)
    _ShellEvaluator(changes, cwd, variables).evaluate_script(script, read_unknown)


def _abbreviate_command(text: str) -> str:
    """Reduce `text` to its leading `cd` and last redirect, unless the directory changes between them."""
    start = match[0] if (match := OPENING_CD.match(text)) else ""
    end = LAST_REDIRECT.search(text[-256:])
    return f"{start} :{end[0]}" if end and not ("cd " in text[len(start) :] or "pushd " in text) else ""


@dataclass
class _ShellEvaluator:
    changes: ChangeSet
    cwd: str
    variables: dict[str, str]
    directory_stack: list[str] = field(default_factory=list)

    def create_subshell(self) -> "_ShellEvaluator":
        return replace(self, variables=dict(self.variables), directory_stack=[])

    def evaluate_script(self, script: ShellScript, stdin: Stream) -> Stream:
        output: Stream = read_unknown
        for pipeline in script:
            output = stdin
            for command in pipeline:
                output = self.evaluate_command(command, output)
        return output if len(script) == 1 else read_unknown

    def evaluate_command(self, command: ShellCommand, stdin: Stream) -> Stream:
        self.changes.consume_steps(2)
        cwd = self.cwd
        for redirect in command.redirects:
            if redirect.operator.startswith("<"):
                stdin = self.open_input(redirect)
        output = (
            self.evaluate_compound(command, stdin)
            if command.opener
            else self.evaluate_simple(command.words, stdin)
        )
        for redirect in command.redirects:
            if ">" in redirect.operator and redirect.operator != "<>":
                path = self.changes.paths.resolve(self.expand_word(redirect.target), cwd)
                is_stdout = redirect.descriptor != "2" and path != "/dev/null"
                text = output() if is_stdout else UNKNOWN
                if redirect.operator.endswith(">>"):
                    self.changes.record_replacement(path, "", text)
                else:
                    self.changes.record_write(path, text)
        return output

    def open_input(self, redirect: Redirect) -> Stream:
        if redirect.operator in ("<<", "<<-"):
            if (
                any(part.quoted for part in redirect.target)
                or len(redirect.here_document) > MAX_EXPANDED_LENGTH
            ):
                return lambda: redirect.here_document
            return lambda: self.expand_here_document(redirect.here_document)
        text = self.expand_word(redirect.target)
        if redirect.operator == "<<<":
            return lambda: text
        if isinstance(redirect.target[-1].value if redirect.target else "", list):
            return lambda: text.removeprefix(UNKNOWN)  # `< <(command)`
        path = self.changes.paths.resolve(text, self.cwd)
        return lambda: self.changes.read_text(path)

    def expand_here_document(self, text: str) -> str:
        text = VARIABLE.sub(
            lambda match: self.expand_variable(match[1] or match[2] or "")[:4096], text.replace("\\$", "\2")
        )
        return unescape(text, {"`": "`"}).replace("\2", "$")

    def evaluate_compound(self, command: ShellCommand, stdin: Stream) -> Stream:
        if command.opener == "(":
            return self.create_subshell().evaluate_script(command.body, stdin)
        header = command.body[0][0].words if command.body else []
        if command.opener == "for" and header:
            name, values = (
                self.expand_word(header[0]),
                self.expand_fields(header[2:]) or self.expand_variable("@").split("\n"),
            )
        elif command.opener == "while" and "read" in (words := self.expand_fields(header)):
            name, values = words[-1], stdin().strip("\n").split("\n", MAX_ITERATIONS)
        else:
            return self.evaluate_script(command.body, stdin)
        for value in values[:MAX_ITERATIONS]:
            # A loop over files of every type probably filters them, so the value is unknown.
            is_generic_pattern = "*" in value and not has_source_name(value)
            is_search_result = self.changes.paths.resolve(value, self.cwd) in self.changes.search_terms
            self.variables[name] = UNKNOWN if is_generic_pattern and not is_search_result else value
            self.evaluate_script(command.body[1:], read_unknown)
        return read_unknown

    def evaluate_simple(self, words: list[Word], stdin: Stream) -> Stream:
        if words and words[0][:1] in ([WordPart("export", False)], [WordPart("local", False)]):
            words = words[1:]
        while words and words[0] and (name := _get_assigned_name(words[0][0])):
            self.variables[name] = self.expand_word(words[0])[len(name) + 1 :]
            words = words[1:]
        name, *args = self.expand_fields(words) or [""]
        if name in ("cd", "pushd", "popd"):
            self.change_directory(name, [arg for arg in args if arg not in ("-P", "-L", "--")])
            return read_unknown
        return (
            evaluate_invocation(
                Invocation(
                    self.changes, self.cwd, name, args, stdin, evaluate_invocation, self.evaluate_nested
                )
            )
            or read_unknown
        )

    def evaluate_nested(self, text: str, cwd: str, arguments: list[str]) -> None:
        evaluate_shell(self.changes, text, cwd, arguments)

    def change_directory(self, name: str, args: list[str]) -> None:
        if name == "popd" or args == ["-"]:
            self.cwd = self.directory_stack.pop() if self.directory_stack else UNKNOWN
        else:
            self.directory_stack.append(self.cwd)
            self.cwd = self.changes.paths.resolve(args[0] if args else "~", self.cwd)

    def expand_fields(self, words: list[Word]) -> list[str]:
        fields: list[str] = []
        for word in words:
            text = self.expand_word(word)
            if any(not p.quoted and (p.is_variable or isinstance(p.value, list)) for p in word):
                fields += text.split(maxsplit=MAX_ITERATIONS)
            elif word[-1:] == [WordPart("@", is_variable=True)]:
                fields += text.split("\n", MAX_ITERATIONS)
            elif "," in text and len(text) < 1024 and any(not p.quoted and "{" in p.value for p in word):
                fields += self.expand_braces(text)
            else:
                fields.append(text)
        return fields

    def expand_braces(self, text: str) -> Iterator[str]:
        self.changes.consume_steps()
        if braces := BRACES.search(text):
            for choice in braces[1].split(","):
                yield from self.expand_braces(text[: braces.start()] + choice + text[braces.end() :])
        else:
            yield text

    def expand_word(self, word: Word) -> str:
        text = ""
        for part in word:
            if isinstance(part.value, list):
                text += self.create_subshell().evaluate_script(part.value, read_unknown)().rstrip("\n")
            else:
                text += self.expand_variable(part.value) if part.is_variable else part.value
            self.changes.consume_steps(1 + len(text) // 16384)
        return text if len(text) <= MAX_WORD_LENGTH else UNKNOWN

    def expand_variable(self, expression: str) -> str:
        self.changes.consume_steps()
        if modified := PARAMETER_EXPANSION.fullmatch(expression):
            name, operator, operand = modified.groups()
            value = self.expand_variable(name)
            self.changes.consume_steps(len(value) // 4)
            return _apply_expansion_operator(value, operator, operand)
        builtin_variables = {"PWD": self.cwd, "HOME": self.changes.paths.home}
        return self.variables.get(expression, builtin_variables.get(expression, UNKNOWN))


def _get_assigned_name(part: WordPart) -> str:
    match = ASSIGNMENT.match(part.value) if isinstance(part.value, str) and not part.quoted else None
    return match[1] if match else ""


def _apply_expansion_operator(value: str, operator: str, operand: str) -> str:
    """Evaluate `${value%operand}` and the `#` and `/` operators."""
    if operator[0] == "/":
        old, _, new = operand.partition("/")
        return value.replace(old, new, -1 if operator == "//" else 1)
    if operator[0] not in "%#":
        return value
    indexes = range(len(value) + 1)
    for index in indexes if operator in ("#", "%%") else reversed(indexes):
        removed, kept = (
            (value[:index], value[index:]) if operator[0] == "#" else (value[index:], value[:index])
        )
        if fnmatchcase(removed, operand):
            return kept
    return value

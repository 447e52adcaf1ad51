"""An error-tolerant shell parser that stops after `MAX_TOKENS` tokens.

`shlex` is not sufficient: it discards quoting (`grep '>' a.py`), does not parse here-documents or
substitutions, and takes seconds on a megabyte.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ..source_paths import UNKNOWN

MAX_TOKENS = 2000
MAX_DEPTH = 40

BLANK = re.compile(r"(?:[ \t\r]++|\\\r?\n|#[^\n]*+)*")
REDIRECT = re.compile(r"(\d?)(<<<|<<-?|&>>?|>>|>\||>&|<&|<>|[<>](?!\())")
OPERATOR = re.compile(r"\|\||\|&?|&&?|;+|[\n()]")
UNQUOTED_TEXT = re.compile(r"[^ \t\r\n|&;()<>'\"\\$`]++")
QUOTED_TEXT = re.compile(r'(?:[^"\\$`]|\\.)[^"\\$`]*+(?:\\.[^"\\$`]*+)*', re.DOTALL)
VARIABLE = re.compile(r"\$(?:\{([^}]{0,256})\}|([A-Za-z_]\w*|[\d@*#?$!]))")
C_STRING = re.compile(r"\$'([^'\\]*+(?:\\.[^'\\]*+)*)'", re.DOTALL)
ARITHMETIC = re.compile(r"\$?\(\(.{0,256}?\)\)")
CONDITIONAL = re.compile(r"\[\[\s.{0,1024}?\s\]\]", re.DOTALL)
KEYWORD = re.compile(r"(for|while|until|if|case|then|elif|else|do|done|fi|esac|[{}!])(?![^\s;&|()<>])")
CLOSING_KEYWORDS = {"for": "done", "while": "done", "until": "done", "if": "fi", "case": "esac", "{": "}"}


class WordPart(NamedTuple):
    """Literal text, a variable expression (`is_variable`) or a command substitution (a script)."""

    value: "str | ShellScript"
    quoted: bool = True
    is_variable: bool = False


Word = list[WordPart]


@dataclass
class Redirect:
    descriptor: str
    operator: str
    target: Word
    here_document: str = ""


@dataclass
class ShellCommand:
    words: list[Word] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)
    opener: str = ""
    """For a compound command, `(` or a key of `CLOSING_KEYWORDS`. A loop's header is `body[0]`."""
    body: "ShellScript" = field(default_factory=list)
    terminator: str = ""
    """The operator that follows the command, such as `&&`, `|` or `&`."""


ShellScript = list[list[ShellCommand]]
"""Pipelines, in order."""


def parse_shell(text: str) -> tuple[ShellScript, int]:
    """Parse `text` and return its pipelines and token count. Syntax errors raise no exception."""
    parser = _ShellParser(text)
    return parser.parse_script(""), parser.token_count


def unescape(text: str, escapes: dict[str, str]) -> str:
    """Return `text` with each backslash and key of `escapes` replaced by its value, in linear time."""
    if "\\" not in text:
        return text
    text = text.replace("\\\\", "\1")
    for key, value in escapes.items():
        text = text.replace(f"\\{key}", value)
    return text.replace("\1", "\\")


class _ShellParser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        self.token_count = 0
        self.depth = 0
        self.in_backticks = False
        self.pending_here_documents: list[Redirect] = []

    def advance_token(self) -> bool:
        self.token_count += 1
        if self.token_count > MAX_TOKENS or self.depth > MAX_DEPTH:
            self.position = len(self.text)
        return self.position < len(self.text)

    def consume_pattern(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.position):
            self.position = match.end()
        return match

    def consume_text(self, text: str) -> bool:
        if is_present := self.text.startswith(text, self.position):
            self.position += len(text)
        return is_present

    def parse_script(self, closing_token: str) -> ShellScript:
        self.depth += 1
        script: ShellScript = []
        command: ShellCommand | None = None
        piped = False

        def append_command(new_command: ShellCommand) -> ShellCommand:
            nonlocal piped
            if not (piped and script):
                script.append([])
            script[-1].append(new_command)
            piped = False
            return new_command

        while self.consume_pattern(BLANK) and self.advance_token():
            if closing_token in (")", "`") and self.consume_text(closing_token):
                break
            if not command and (keyword := self.consume_pattern(KEYWORD)):
                if keyword[0] == closing_token:
                    break
                if keyword[0] in CLOSING_KEYWORDS:
                    command = append_command(
                        ShellCommand(opener=keyword[0], body=self.parse_script(CLOSING_KEYWORDS[keyword[0]]))
                    )
            elif not command and (self.consume_pattern(CONDITIONAL) or self.consume_pattern(ARITHMETIC)):
                command = append_command(ShellCommand())
            elif redirect := self.consume_pattern(REDIRECT):
                command = command or append_command(ShellCommand())
                command.redirects.append(self.parse_redirect(redirect[1], redirect[2]))
            elif operator := self.consume_pattern(OPERATOR):
                if command:
                    command.terminator = operator[0]
                command = None
                piped = operator[0] in ("|", "|&") or (piped and operator[0] == "\n")
                if operator[0] == "(":
                    command = append_command(ShellCommand(opener="(", body=self.parse_script(")")))
                    command = command if command.body else None  # `name()` starts a function
                elif operator[0] == "\n":
                    self.read_here_documents()
            else:
                command = command or append_command(ShellCommand())
                command.words.append(self.parse_word())
        self.depth -= 1
        return script

    def parse_redirect(self, descriptor: str, operator: str) -> Redirect:
        self.consume_pattern(BLANK)
        redirect = Redirect(descriptor, operator, self.parse_word())
        if operator in ("<<", "<<-"):
            self.pending_here_documents.append(redirect)
        return redirect

    def read_here_documents(self) -> None:
        for redirect in self.pending_here_documents:
            delimiter = "".join(part.value for part in redirect.target if isinstance(part.value, str))[:256]
            tabs = "\t*+" if redirect.operator == "<<-" else ""
            end = re.compile(rf"\n{tabs}{re.escape(delimiter)}\r?(?:\n|\Z|(?=\)))").search(
                self.text, self.position - 1
            )
            redirect.here_document = self.text[self.position : end.start() + 1 if end else None]
            if tabs:
                redirect.here_document = redirect.here_document.lstrip("\t").replace("\n\t", "\n")
            self.position = end.end() if end else len(self.text)
        self.pending_here_documents.clear()

    def parse_word(self) -> Word:
        word: Word = []
        if self.consume_text("<(") or self.consume_text(">("):
            return [WordPart(UNKNOWN), WordPart(self.parse_script(")"))]
        while self.position < len(self.text):
            character = self.text[self.position]
            if character in " \t\r\n|&;()<>" or (character == "`" and self.in_backticks):
                break
            if word and not self.advance_token():
                break
            if plain := self.consume_pattern(UNQUOTED_TEXT):
                word.append(WordPart(plain[0], quoted=False))
            elif self.consume_text("'"):
                end = self.text.find("'", self.position)
                end = end if end >= 0 else len(self.text)
                word.append(WordPart(self.text[self.position : end]))
                self.position = end + 1
            elif self.consume_text('"'):
                word += self.parse_double_quoted()
            elif self.consume_text("\\"):
                word.append(WordPart(self.text[self.position : self.position + 1].strip("\n")))
                self.position += 1
            elif string := self.consume_pattern(C_STRING):
                word.append(WordPart(unescape(string[1], {"n": "\n", "t": "\t", "'": "'"})))
            else:
                word.append(self.parse_expansion(quoted=False))
        return word

    def parse_double_quoted(self) -> Word:
        word = [WordPart("")]
        while not self.consume_text('"') and self.advance_token():
            if text := self.consume_pattern(QUOTED_TEXT):
                word.append(WordPart(unescape(text[0], {'"': '"', "$": "$", "`": "`", "\n": ""})))
            else:
                word.append(self.parse_expansion(quoted=True))
        return word

    def parse_expansion(self, *, quoted: bool) -> WordPart:
        if self.consume_pattern(ARITHMETIC):
            return WordPart(UNKNOWN)
        if self.consume_text("$("):
            return WordPart(self.parse_script(")"), quoted)
        if self.consume_text("`"):
            outer, self.in_backticks = self.in_backticks, True
            script = self.parse_script("`")
            self.in_backticks = outer
            return WordPart(script, quoted)
        if variable := self.consume_pattern(VARIABLE):
            return WordPart(variable[1] or variable[2] or "", quoted, is_variable=True)
        self.position += 1
        return WordPart(self.text[self.position - 1])

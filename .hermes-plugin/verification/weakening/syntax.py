"""The patterns by which each language declares, skips and asserts in tests.

The patterns match code whose comments are blanked and whose strings contain only filler.
"""

import re
from dataclasses import dataclass

_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?"""
_C_COMMENT = r"(?P<comment>//[^\n]*|/\*(?s:.*?)(?:\*/|\Z))"
_HASH_COMMENT = r"(?P<comment>#[^\n]*)"
_CHARACTER = r"'(?:[^'\\\n]|\\.)'"
_TITLE = r"""(?P<name>'[^'\n]*'|"[^"\n]*"|`[^`]*`|[\w.:]+)"""
_NEVER = r"(?!)"


@dataclass(frozen=True)
class Syntax:
    """The test syntax of one language family. Each field is a regular expression."""

    literal: str
    """A comment (in the group `comment`) or a string."""
    test: str
    """A test's declaration from the start of its line, with the group `name`."""
    suite: str
    """The same for a class or block that groups tests."""
    skip: str
    assertion: str
    expected_failure: str = _NEVER
    file_skip: str = _NEVER
    """In the unmasked text, a statement that disables the whole file."""
    required_annotation: str = ""
    """What must precede a declaration to make it a test."""
    focus: str = _NEVER
    """A marker that makes the runner skip every other test."""


_JS_MODIFIERS = r"(?:\.\w+(?:\((?:[^()]|\([^()]*+\))*+\)|`[^`]*+`)?)*\(\s*"

SYNTAX_BY_ECOSYSTEM = {
    "python": Syntax(
        literal=rf"""{_HASH_COMMENT}|\"\"\"(?s:\\.|.)*?(?:\"\"\"|\Z)|'''(?s:\\.|.)*?(?:'''|\Z)|{_QUOTED}""",
        test=r"^[ \t]*(?:async +)?def +(?P<name>test\w*)",
        suite=r"^[ \t]*class +(?P<name>\w+)",
        skip=r"@[\w.]*(?i:skip)|\bmark\.skip|\b(?:pytest\.)(?:skip|importorskip)\(|^[ \t]*skip\("
        r"|\bskipTest\(|\bSkipTest\b|\b__test__ *= *False",
        expected_failure=r"\bxfail\b|\bexpectedFailure\b",
        assertion=r"\bassert\w*|\b(?:raises|warns|deprecated_call|fail)\(|\b_?(?:check|verify|expect)\w*\(",
        file_skip=r"^(?:pytestmark *=[^\n]*(?:\n[ \t][^\n]*)*?\b(?:skip|xfail)|__test__ *= *False"
        r"|(?:pytest\.skip\(|raise [\w.]*SkipTest))|allow_module_level *= *True",
    ),
    "javascript": Syntax(
        literal=rf"{_C_COMMENT}|`(?s:[^`\\]|\\.)*+`|{_QUOTED}|(?<=[(,=:] |.[(,])/(?:[^/\\\n]|\\.)++/",
        test=rf"^[ \t]*(?:await +)?(?:t\.|Deno\.)?[xf]?(?:it|test|specify)(?!\.describe)"
        rf"{_JS_MODIFIERS}{_TITLE}",
        suite=rf"^[ \t]*(?:test\.)?[xf]?(?:describe|context|suite){_JS_MODIFIERS}{_TITLE}",
        skip=r"\b(?:it|test|describe|context|suite|this|t|ctx)(?:\.\w+)?\.(?:skip|skipIf|runIf|todo|fixme)\b"
        r"|\bx(?:it|test|describe|context)\b|[{,]\s*(?:skip|todo): *(?!false)\S|^[ \t]*pending\(",
        expected_failure=r"\b(?:it|test)\.(?:failing|fails)\b|\bexpectFailure: *(?!false)\S",
        assertion=r"\b(?:assert|expect)\w*\s*[.(]|\.should\b"
        r"|\bt\.(?:is|not|true|false|ok|same|\w*[eE]qual)\("
        r"|(?<![.\w])(?:ok|equal|\w+Equal|throws|rejects)\(",
        focus=r"\b(?:it|test|describe|context|suite)\.only\b|^[ \t]*f(?:it|describe)\(",
    ),
    "go": Syntax(
        literal=rf"{_C_COMMENT}|`[^`]*+`|{_QUOTED}",
        test=r"^func (?:\([^)\n]*\) )?(?P<name>(?:Test|Fuzz|Example)(?![a-z])\w*)\(",
        suite=_NEVER,
        skip=r"\.Skip(?:f|Now)?\(",
        assertion=r"\b\w{1,2}\.(?:Error|Errorf|Fatal|Fatalf|Fail|FailNow)\("
        r"|\b(?:assert|require|check|expect)\w*[.(]",
        file_skip=r"^// ?(?:go:build|\+build) ",
    ),
    "rust": Syntax(
        literal=rf"""{_C_COMMENT}|\br(?P<hashes>#*)"(?s:.*?)"(?P=hashes)|"(?s:[^"\\]|\\.)*+"|{_CHARACTER}""",
        test=r"^[ \t]*(?:#\[[^\n]*\] *)?(?:pub +)?(?:async +)?fn +(?P<name>\w+)",
        suite=r"^[ \t]*(?:pub +)?mod +(?P<name>\w+) *\{",
        skip=r"#\[(?:cfg_attr\(.*)?ignore|#\[cfg\((?:any\(\)|(?i:false))\)",
        expected_failure=r"#\[should_panic",
        assertion=r"\b\w*assert\w*!?\(|\bpanic!|\.(?:unwrap|expect)_err\(",
        required_annotation=r"#\[(?:\w+::)?(?:rs)?test\b",
    ),
    "jvm": Syntax(
        literal=rf"""{_C_COMMENT}|\"\"\"(?s:.*?)(?:\"\"\"|\Z)|{_QUOTED}""",
        test=r"^[ \t]*(?:@[\w.]+(?:\([^()\n]*\))? +)*(?:\w+ +)*?(?:void|fun) +(?P<name>\w+|`[^`\n]+`) *\(",
        suite=r"^[ \t]*(?:@\w+ +)*(?:\w+ +)*?class +(?P<name>\w+)",
        skip=r"@[\w.]*(?:Disabled|Ignore|Enabled)|\bassume\w+\(|\benabled *= *false",
        expected_failure=r"@Test\( *expected\w* *=",
        assertion=r"\b(?:assert\w*|verify\w*|fail|expect\w*) *[(<]|\bassert |\bshould[A-Z]",
        required_annotation=r"@[\w.]*Test(?:Factory)?\b|\bvoid test",
    ),
    "ruby": Syntax(
        literal=rf"{_HASH_COMMENT}|{_QUOTED}",
        test=rf"^[ \t]*(?:(?:[xf]?(?:it|specify|example|scenario)|test)[ (]+|def (?=test_)){_TITLE}",
        suite=rf"^[ \t]*(?:(?:RSpec\.)?[xf]?(?:describe|context|feature)[ (]+|class ){_TITLE}",
        skip=r"^[ \t]*(?:RSpec\.)?x(?:it|specify|example|scenario|describe|context)\b"
        r"|^[ \t]*skip\b(?! *=)|:skip\b|\bskip:",
        expected_failure=r"^[ \t]*pending\b(?! *=)|:pending\b|\bpending:",
        assertion=r"\b(?:expect|is_expected|assert\w*|refute\w*)\b|\.(?:should|must_|wont_)",
        focus=r"^[ \t]*f(?:it|describe|context)\b|:focus\b|\bfocus: *true",
    ),
}

TRIVIAL_ASSERTION = re.compile(
    r"\bassert[\w.]*!?[ (]+(?:[Tt]rue|1)(?:, *(?:[Tt]rue|1)| *== *(?:[Tt]rue|1))? *(?:\)|$|, *[\"'])"
    r"|\bexpect\((?:true|1)\)|\bassert.*(?: or True|\|\| true)\b",
    re.MULTILINE,
)
EXCLUSION_OPTION = re.compile(
    r"--(?:deselect|ignore(?:-glob)?|test-skip-pattern)[= ]+\S+|-k[ =]+\\?[\"']not [^\"'\\\n]+"
    r"|\bcollect_ignore\w*|\btestPathIgnorePatterns\b|<skipTests>true|<maven\.test\.skip>true"
    r"|\badd_marker\([\w.]*(?:skip|xfail)"
)
"""In runner configuration, text that leaves tests out."""

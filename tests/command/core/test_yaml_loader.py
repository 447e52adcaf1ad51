import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_superpowers.core import paths
from hermes_superpowers.core.config import ConfigSection, load_config
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.yaml_loader import StrictModel, load_yaml


class Step(StrictModel):
    say: str
    tries: int = 1
    tags: tuple[str, ...] = ()
    budget: float = 0


class Document(StrictModel):
    title: str = "untitled"
    steps: tuple[Step, ...] = ()


CLEAN_TEXT = "title: Café 日本\nsteps:\n  - say: yes\n  - say: 12:30\n    tries:\n"


@pytest.fixture
def load_document(tmp_path):
    def load(content):
        path = tmp_path / "my plan.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_yaml(path, Document)

    return load


@pytest.mark.parametrize(
    "content",
    [CLEAN_TEXT, "\ufeff" + CLEAN_TEXT, CLEAN_TEXT.replace("\n", "\r\n"), CLEAN_TEXT.encode("utf-16")],
)
def test_encoding_and_line_endings_do_not_change_the_result(load_document, content):
    assert load_document(content) == Document(title="Café 日本", steps=(Step(say="yes"), Step(say="12:30")))


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "steps:\n  - say: a\n    Tries: 2\n",
            "plan.yaml:3: steps.0.Tries: unknown key 'Tries'; did you mean 'tries'",
        ),
        ("title: a\nsteps:\n  - tries: 2\n", "plan.yaml:3: steps.0.say: Field required"),
        ("title: a\ntitle: b\n", "plan.yaml:2: 'title' is given twice"),
        ("title: a\nsteps: a: b\n", "plan.yaml:2: not valid YAML"),
        ("title: Café".encode("cp1252"), "Save it as UTF-8"),
        (ALIAS_BOMB, "aliases are expanded"),
        ("steps: &a [*a]", "aliases are expanded"),
        ("[" * 100, "nested more than 32"),
        ("#" * 1_000_001, "larger than the limit"),
    ],
    ids=range(9),
)
def test_invalid_file_error_names_the_cause(load_document, content, message):
    with pytest.raises(UserError, match=message):
        load_document(content)


@given(
    st.lists(st.sampled_from([*":-[]{}&*!|>'\"#?\n\t 1a", "title", "steps", "say", "<<", "!!int ", "---"]))
)
def test_arbitrary_text_gives_a_document_or_user_error(tmp_path_factory, tokens):
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    path.write_text("".join(tokens))
    with suppress(UserError):
        assert isinstance(load_yaml(path, Document), Document)


def test_config_section_ignores_other_sections_but_rejects_a_typo():
    class Caps(ConfigSection):
        caps: int = 0

    paths.get_config_path().parent.mkdir()
    paths.get_config_path().write_text("caps: 5\nagents: {a: 1}\n")
    assert load_config(Caps).caps == 5
    paths.get_config_path().write_text("cap: 5\n")
    with pytest.raises(UserError, match="did you mean 'caps'"):
        load_config(Caps)


@pytest.mark.parametrize(
    ("step", "line"),
    [
        ("say: ! grep -q TODO notes.md", 2),
        ("say: !grep -q TODO notes.md", 2),
        ("say: &more text", 2),
        ("say: Fix issue #12 but do not push", 2),
        ("say: Café 日本 🎉 #release today", 2),
        ("say: #general is the channel", 2),
        ("say: Fix issue\n      #12 but do not push", 3),
        ("say: Fix\n      issue #12 now", 3),
        ("say: a\n    tags:\n      - colour #fff", 4),
        ("say: a\n    tags: [! b]", 3),
        ("say: 1.10", 2),
        ("say: a\n    tags: [+44, b]", 3),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_value_that_would_lose_text_is_refused(load_document, step, line, newline):
    with pytest.raises(UserError, match=rf"plan.yaml:{line}: .* in quotes"):
        load_document(f"\ufeffsteps:\n  - {step}\n".replace("\n", newline))


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("say: Go # a comment", "Go"),
        ("say: Go ## a comment", "Go"),
        ("say: Go\n    #tries: 2", "Go"),
        ("say: Go\n    tries: 2 #two", "Go"),
        ("say: Go\n    budget: 0.50", "Go"),
        ("say: 'Fix #12' #comment", "Fix #12"),
        ("say: '! grep x'", "! grep x"),
        ("say: |\n      ! grep #12", "! grep #12\n"),
        ("say: C# and a#b!", "C# and a#b!"),
        ("say: &shared Go\n  - say: *shared", "Go"),
        ("say: !!str 1.10", "1.10"),
        ("say: 3.5", "3.5"),
    ],
)
def test_comments_and_quoted_values_are_accepted(load_document, step, expected):
    assert load_document(f"steps: #list\n  - {step}\n").steps[0].say == expected


@given(
    st.lists(st.sampled_from(["a", "b1", "!", "&", "#", "#x", " ", "1", ".", "0", "+"]), min_size=1).map(
        "".join
    )
)
def test_unquoted_value_is_kept_whole_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "value.yaml"
    path.write_text(f"title: {text}\n")
    without_comment = re.split(r"(?:^| )#+(?: |$)", text)[0].strip()
    with suppress(UserError):
        assert load_yaml(path, Document).title == (without_comment or "untitled")


def test_error_lists_only_the_first_unknown_keys(load_document):
    with pytest.raises(UserError) as raised:
        load_document("".join(f"key{index}: 1\n" for index in range(49_000)))
    assert len(str(raised.value).splitlines()) == 20

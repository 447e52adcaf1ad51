from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import RootModel

from hermes_superpowers.core.yaml_loader import parse_yaml
from hermes_superpowers.evals.authoring.writer import format_scenario

TEXTS = st.text() | st.text(" \t\r\n#:!&*-|>'\"e10x.\x85\u2028\ufeff")


@settings(max_examples=150)
@given(text=TEXTS, comment=TEXTS)
@example(text="1234e56", comment="a\nb: c")
@example(text="Fix #12\r\n  ", comment="\x1b")
def test_any_text_survives_loading(text, comment):
    keys = {"user": [text], "files": {"a": text}}
    content = format_scenario(keys, comment).encode()
    assert parse_yaml(content, Path("scenario.yaml"), RootModel[dict]).root == keys

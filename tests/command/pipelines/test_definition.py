import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.pipelines import records
from hermes_superpowers.pipelines.definition import load_pipeline
from support.control import invoke_cli


def test_bom_and_crlf_give_same_pipeline(pipeline_file):
    text = "name: Job\napprovals: DENY\nmodel:\nsteps:\n"
    text += "  - name: A\n    gate: true\n    prompt: |\n      Écris\n      日本語\n"
    pipeline_file.write_text(text)
    expected = load_pipeline(pipeline_file)
    pipeline_file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))

    assert load_pipeline(pipeline_file) == expected
    assert (expected.name, expected.steps[0].gate, expected.steps[0].prompt) == (
        "job",
        "true",
        "Écris\n日本語\n",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps:\n  - {name: a, prompt: hi}", r":2: steps.0.gate: Field required"),
        ("steps:\n  - {name: a, gate: ' '}", "give some text"),
        ("steps:\n  - {name: a, gate: x, retrys: 2}", "did you mean 'retries'"),
        ("steps: [{name: a, gate: x}, {name: A, gate: x}]", "two steps are named 'a'"),
        ("name: ../up\nsteps: [{name: a, gate: x}]", "cannot be a name"),
        ("workdir: missing\nsteps: [{name: a, gate: x}]", "is not a directory"),
        ("budget_usd: -1\nsteps: [{name: a, gate: x}]", "budget_usd"),
        ("budget_usd: 1\nsteps: [{name: a, prompt: hi, gate: x}]", "has no models"),
    ],
)
def test_invalid_file_is_rejected_before_any_step(pipeline_file, hermes, text, message):
    pipeline_file.write_text(text)

    with pytest.raises(UserError, match=message):
        invoke_cli("pipeline", "run", pipeline_file, "--hermes", hermes)

    assert records.list_state_names() == []

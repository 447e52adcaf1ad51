import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_superpowers.core import redaction
from hermes_superpowers.core.redaction import REDACTED

VALUE = "Zq7" + "w9/K" * 5


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *(
            (name, True)
            for name in ("OPENAI_API_KEY", "apiKey", "GH_TOKEN", "DB_PASS", "model.extra_headers.X-Id")
        ),
        *((name, False) for name in ("max_tokens", "PATH", "KEYBOARD", "model.base_url")),
    ],
)
def test_is_secret_name(name, expected):
    assert redaction.is_secret_name(name) == expected


def test_find_secret_values_includes_headers_and_urls_but_not_placeholders():
    variables = {
        "A_KEY": "dummy",
        "B_TOKEN": "123456789",
        "CUSTOM_HEADERS": f"X-Auth: Bearer {VALUE}",
        "HTTPS_PROXY": "http://user:hunter22@127.0.0.1",
        "LANG": "en_GB.UTF-8",
    }
    assert set(redaction.find_secret_values(variables)) == {
        variables["CUSTOM_HEADERS"],
        VALUE,
        "user:hunter22",
    }


@pytest.mark.parametrize(
    "form", [VALUE, VALUE.replace("/", "\\/"), VALUE.replace("/", "%2F"), "Zq7w9****w9K", "Zq7...w9K"]
)
def test_known_secret_is_redacted_in_each_form(form):
    assert redaction.redact_secrets(f"Invalid: {form}.", ["", VALUE]) == f"Invalid: {REDACTED}."


@given(st.text(min_size=12).map("Q{}".format), st.text())
def test_known_secret_never_survives_in_json(secret, prefix):
    escaped = json.dumps(secret)[1:-1]
    assert escaped not in redaction.redact_secrets(json.dumps(prefix + secret), [secret])


def test_redact_url_keeps_host_and_path():
    assert redaction.redact_url("http://a:b@localhost/v1?k=c") == f"http://{REDACTED}@localhost/v1?{REDACTED}"


@pytest.mark.parametrize(
    "template",
    [
        "MY_API_KEY={}",
        '"access_token": "{}"',
        "Authorization: Bearer {}",
        "db://u:{}@localhost",
        "use gh{}_{}",
    ],
)
def test_probable_secret_is_redacted(template):
    value = "Zq7w9K" * 5
    text = template.format(*(["p", value] if template.count("{}") == 2 else [value]))
    assert value not in redaction.redact_probable_secrets(text)


@pytest.mark.parametrize(
    "code", ["sort(key=operator.itemgetter)", "token = lexer.next_token()", "max_tokens: 12345678"]
)
def test_ordinary_code_is_not_redacted(code):
    assert redaction.redact_probable_secrets(code) == code

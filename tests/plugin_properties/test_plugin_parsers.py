import copy

import yaml
from hypothesis import given
from hypothesis import strategies as st

from support.plugin import ROOT

# isort: split
from superpowers_plugin import settings
from superpowers_plugin.injection.injector import Injector
from superpowers_plugin.injection.model_request import OutgoingRequest
from superpowers_plugin.library import frontmatter
from superpowers_plugin.library.scope import SkillLibrary
from superpowers_plugin.state.conversation import Conversation

SCOPE = SkillLibrary(ROOT / "skills", ROOT).build_scope({}, ROOT)
words = st.text(st.sampled_from("ab :#'\"\\-|>{},*&\né咖😀"), max_size=120)
values = st.recursive(
    st.none() | st.booleans() | st.floats() | words | st.sampled_from([mode.value for mode in settings.Mode]),
    lambda inner: st.lists(inner) | st.dictionaries(words | st.integers(), inner),
    max_leaves=6,
)


@given(words, words, st.sampled_from([None, '"', "'", "|", ">"]), st.booleans())
def test_frontmatter_round_trips_yaml(description, trigger, style, unicode):
    fields = {"description": description, "metadata": {"superpowers-trigger": trigger}}
    text = yaml.safe_dump(fields, default_style=style, allow_unicode=unicode, width=30).removesuffix("...\n")

    parsed, body = frontmatter.split_frontmatter(f"---\n{text}---\nBody")

    assert parsed["description"].split() == description.split()
    assert parsed["metadata.superpowers-trigger"].split() == trigger.split()
    assert body == "Body"


@given(st.text())
def test_frontmatter_values_are_valid_utf8(text):
    fields, _ = frontmatter.split_frontmatter(f'---\ndescription: "\\ud83d{text}"\n---\n')

    assert all(value.encode().decode() == value for value in fields.values())


@given(st.dictionaries(st.sampled_from([*vars(settings.Settings()), 1]), values))
def test_any_settings_give_valid_mode(raw):
    parsed = settings.parse_settings(raw, "here", [])

    assert isinstance(settings.select_mode(parsed, "a").mode, settings.Mode)


def inject_bootstrap(messages):
    request = OutgoingRequest({"messages": messages, "tools": [{"name": "skill_view"}]})
    Injector({}).update_request(request, Conversation("one"), SCOPE, 0)
    return request.messages


fragments = st.lists(st.sampled_from(["Hi", "<superpowers>\n", "</superpowers>", f"\n\n{SCOPE.bootstrap}"]))


@given(st.lists(fragments.map("".join), min_size=1, max_size=4))
def test_any_history_gets_one_bootstrap_and_stable_prefix(texts):
    messages = [{"role": "user", "content": text} for text in texts]
    original = copy.deepcopy(messages)

    sent = inject_bootstrap(messages)

    assert sum(message["content"].count(SCOPE.bootstrap) for message in sent) == 1
    assert sent[:1] == inject_bootstrap(messages[:1])
    assert messages == original

import pytest

from hermes_superpowers.gateway.backends.hosts import find_proxy, is_in_domain

PROXY = "http://proxy.example:3128"


@pytest.mark.parametrize(
    ("no_proxy", "url", "expected"),
    [
        ("10.0.0.0/8", "http://10.1.2.3:8000/v1", None),
        ("a.example, 192.168.1.7/24 ,b.example", "http://192.168.1.200/v1", None),
        ("fd00::/8", "http://[fd12::1]:8000/v1", None),
        ("[fd12::1]", "http://[fd12::1]:8000/v1", None),
        (".corp.example", "http://llm.corp.example/v1", None),
        ("*", "http://a.example/v1", None),
        ("", "http://127.0.0.2:8000/v1", None),
        ("", "http://localhost:8000/v1", None),
        ("10.0.0.0/8,fd00::/8", "http://192.168.0.1/v1", PROXY),
        ("10.0.0.0/8", "http://a.example/v1", PROXY),
    ],
)
@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
def test_no_proxy_accepts_names_and_address_ranges(monkeypatch, variable, no_proxy, url, expected):
    monkeypatch.setenv(variable, PROXY)
    monkeypatch.setenv("NO_PROXY", no_proxy)

    assert find_proxy(url) == expected


def test_domain_matches_only_whole_labels():
    urls = ("https://x.ai", "https://api.x.ai/v1", "https://minimax.ai", "https://x.ai.example")

    assert [is_in_domain(url, "x.ai") for url in urls] == [True, True, False, False]

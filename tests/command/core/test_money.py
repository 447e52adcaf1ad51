import pytest

from hermes_superpowers.core.money import format_usd


@pytest.mark.parametrize(
    ("amount", "expected"),
    [
        (0, "$0.00"),
        (0.00042, "$0.00042"),
        (0.01, "$0.01"),
        (0.123456, "$0.12"),
        (0.5, "$0.50"),
        (1234.5, "$1,234.50"),
    ],
)
def test_format_usd_shows_cents_unless_the_amount_is_smaller(amount, expected):
    assert format_usd(amount) == expected

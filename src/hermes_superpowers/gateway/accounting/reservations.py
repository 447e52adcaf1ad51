"""Ledger writes: a call reserves its maximum cost before it starts, and is settled when it ends."""

from collections.abc import Sequence
from typing import NamedTuple

from hermes_superpowers.core.money import to_units
from hermes_superpowers.gateway.accounting.ledger import Charge, Labels, Ledger, LimitUsage

_MAX_PROMPT_ROWS = 10_000


class InsufficientBudgetError(Exception):
    """A reservation exceeds the limit in `usage`. If `is_temporary`, only other reservations prevent it."""

    def __init__(self, usage: LimitUsage, *, is_temporary: bool) -> None:
        self.usage = usage
        self.is_temporary = is_temporary


class Settlement(NamedTuple):
    reservation_id: int
    labels: Labels
    charge: Charge | None
    """None if the provider did not process the call."""
    prompt_digest: bytes | None = None
    """The key under which to save the provider's token count for this conversation."""


def reserve_cost(ledger: Ledger, labels: Labels, max_charge: Charge, usages: Sequence[LimitUsage]) -> int:
    """Reserve `max_charge` and return the reservation's id, in the transaction in which `usages` were read.

    It is charged if `ledger` is closed before settlement. Raise InsufficientBudgetError if it does not fit.
    """
    for usage in usages:
        if max_charge.usd > usage.remaining:
            raise InsufficientBudgetError(usage, is_temporary=False)
    for usage in usages:
        if max_charge.usd > usage.remaining - usage.reserved:
            raise InsufficientBudgetError(usage, is_temporary=True)
    row = (ledger.owners.owner_id, *labels.row, max_charge.basis, to_units(max_charge.usd))
    return ledger.connection.execute("INSERT INTO holds VALUES (NULL,?,?,?,?,?,?,?,?,?)", row).lastrowid or 0


def settle_reservation(ledger: Ledger, settlement: Settlement) -> None:
    """Replace a reservation with the charge in `settlement`, in one transaction."""
    reservation_id, labels, charge, prompt_digest = settlement
    execute = ledger.connection.execute
    with ledger.begin_write():
        execute("DELETE FROM holds WHERE id = ? AND owner = ?", (reservation_id, ledger.owners.owner_id))
        if charge is None:
            return
        ledger.insert_call(labels, charge)
        if prompt_digest and charge.basis == "metered" and charge.tokens.prompt:
            # The output is included, since a provider can add its reasoning to the next prompt.
            token_count = charge.tokens.prompt + charge.tokens.output
            execute("REPLACE INTO prompts VALUES (NULL, ?, ?)", (prompt_digest, token_count))
            execute("DELETE FROM prompts WHERE id <= last_insert_rowid() - ?", (_MAX_PROMPT_ROWS,))


def get_prompt_tokens(ledger: Ledger, prompt_digest: bytes) -> int | None:
    """Return the token count that was saved under `prompt_digest`, or None."""
    row = ledger.connection.execute(
        "SELECT tokens FROM prompts WHERE digest = ?", (prompt_digest,)
    ).fetchone()
    return int(row[0]) if row else None

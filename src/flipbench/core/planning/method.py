"""The statistical method of a study, kept in its plan so that it is continued and rebuilt as it was decided."""

from flipbench.core.models import StoredModel


class Method(StoredModel):
    """The defaults describe a plan that was stored without a method."""

    # Whether intervals fit who went first, which takes steady drift out of their width.
    order_term: bool = False
    # Whether arms that need no flip take turns trial by trial, in an order that shows carry-over.
    turns_by_trial: bool = False
    # Whether a verdict is withheld where an arm slows the trial after it.
    carry_over: bool = False
    # The part of the 5% that is kept back for looks after the planned end.
    reserved_share: float = 0


CURRENT_METHOD = Method(order_term=True, turns_by_trial=True, carry_over=True, reserved_share=0.1)


def looks_up_to(max_rounds: int) -> list[int]:
    """Returns 4, 6, 8, 12, 16, 24, 32 and so on. All are even, so every look follows a whole mirrored pair."""
    series = (base * 2**power for power in range(max_rounds.bit_length()) for base in (4, 6))
    return [*(look for look in series if look < max_rounds), max_rounds]

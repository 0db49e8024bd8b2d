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
    # How much of its share the last look but one gives to the last, where a miss means no verdict at all.
    moved_to_last_look: float = 0

    def look_weight(self, looks: list[int], round_number: int) -> float:
        """Returns what the first look at or after a round gets, as a multiple of an equal share."""
        if len(looks) < 3 or round_number <= looks[-3]:
            return 1
        return 1 + self.moved_to_last_look if round_number > looks[-2] else 1 - self.moved_to_last_look


CURRENT_METHOD = Method(
    order_term=True, turns_by_trial=True, carry_over=True, reserved_share=0.1, moved_to_last_look=0.7
)


def looks_up_to(max_rounds: int) -> list[int]:
    """Returns 4, 6, 8, 12, 16, 24, 32 and so on. All are even, so every look follows a whole mirrored pair."""
    series = (base * 2**power for power in range(max_rounds.bit_length()) for base in (4, 6))
    return [*(look for look in series if look < max_rounds), max_rounds]

"""What a storage model needs in order to say what it costs."""

from enum import Enum, auto
from typing import Protocol

HOURS_PER_MONTH = 730
# The regions that have built-in prices. Any other is priced as the first.
REGIONS = ("us-east-1", "ap-northeast-1")
# The name of each line of a bill, and its USD.
CostLines = dict[str, float]


class PriceList(Protocol):
    """Gives the price of an item by its name."""

    def __getitem__(self, item: str) -> float: ...


class CostCase(Enum):
    """What to assume where a cost depends on something that is not known."""

    BEST = auto()
    WORST = auto()
    # Money already spent. Traffic counts as crossing zones unless it is known not to, so that the cost limit holds.
    ACTUAL = auto()

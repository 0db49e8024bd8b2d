"""Student's t quantiles. SciPy has them, but takes a second to import; the tests compare the two."""

import math
from functools import lru_cache


@lru_cache(maxsize=16384)
def t_quantile(alpha: float, degrees: float) -> float:
    """Returns the t that is exceeded, in either direction, with probability `alpha`."""
    # The tail falls steadily in log t, so bisection cannot miss.
    low, high = -20.0, 40.0
    for _ in range(48):
        middle = (low + high) / 2
        if _two_tails(math.exp(middle), degrees) > alpha:
            low = middle
        else:
            high = middle
    return math.exp(high)


def _two_tails(t: float, degrees: float) -> float:
    """Returns the two-tailed probability of `t`.

    It is the regularised incomplete beta function I_x(degrees / 2, 1 / 2), at x = degrees / (degrees + t²).
    """
    a, b = degrees / 2, 0.5
    x, rest = degrees / (degrees + t * t), t * t / (degrees + t * t)
    scale = math.exp(math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * math.log(x) + b * math.log(rest))
    if x < (a + 1) / (a + b + 2):
        return scale * _beta_fraction(a, b, x) / a
    return 1 - scale * _beta_fraction(b, a, rest) / b


def _beta_fraction(a: float, b: float, x: float) -> float:
    """Evaluates the continued fraction 1 / (1 + d1 / (1 + d2 / ...)) by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for index in range(1, 2000):
        m = index // 2
        top = -(a + m) * (a + b + m) if index % 2 else m * (b - m)
        term = top * x / ((a + index - 1) * (a + index))
        lower = 1 / ((1 + term * lower) or 1e-300)
        upper = (1 + term / upper) or 1e-300
        value *= upper * lower
        if abs(upper * lower - 1) < 1e-14:
            break
    return 1 / value

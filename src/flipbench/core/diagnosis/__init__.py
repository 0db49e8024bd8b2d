"""Why each number is what it is: the limit that it met, and the reasons to doubt it. Pure, like analysis."""

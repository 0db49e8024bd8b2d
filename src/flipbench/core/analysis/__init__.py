"""The figures of a result, from a study's blocks and the judgements of its tally."""

"""What a study and its arms cost, from prices that are given. Nothing here calls AWS."""

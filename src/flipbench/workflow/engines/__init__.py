"""The two engines. Each builds a World, and runs the same steps in the same order."""

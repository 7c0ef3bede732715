"""The rule that a model stands for at a budget, and running it on new units."""

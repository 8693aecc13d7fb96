"""From trained networks to label sets and marginal probabilities."""

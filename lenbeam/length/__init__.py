"""Length policies: how a search weighs a short translation against a long one."""

from lenbeam.length.policies import GNMT, NoPenalty, Norm, Predicted, Prior, Reward

__all__ = ["GNMT", "NoPenalty", "Norm", "Predicted", "Prior", "Reward"]

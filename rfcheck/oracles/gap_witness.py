"""Moved."""

from rfcheck.oracles.planning_gap.witness import planning_loss as planning_loss

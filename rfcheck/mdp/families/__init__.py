"""Families of models. Each function returns an MDP with rewards, named by the SPEC that rebuilds it."""

from rfcheck.mdp.families.chains import chain, double_chain, lock, riverswim
from rfcheck.mdp.families.drawn import garnet, goal, random, terminating
from rfcheck.mdp.families.family_table import FAMILIES, Family, family
from rfcheck.mdp.families.forks import fork
from rfcheck.mdp.families.grids import rooms
from rfcheck.mdp.families.hard import bandit, domingues, domingues_members, jin_gadget
from rfcheck.mdp.families.linear import linear, linear_features
from rfcheck.mdp.families.lumped import lumped

__all__ = [
    "FAMILIES",
    "Family",
    "bandit",
    "chain",
    "domingues",
    "domingues_members",
    "double_chain",
    "family",
    "fork",
    "garnet",
    "goal",
    "jin_gadget",
    "linear",
    "linear_features",
    "lock",
    "lumped",
    "random",
    "riverswim",
    "rooms",
    "terminating",
]

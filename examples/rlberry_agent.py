"""rlberry's `UCBVIAgent` (rlberry-scool 0.7.3), whose simplified bonus claims no guarantee, wrapped in two ways.

rfcheck check examples/rlberry_agent.py:rlberry_ucbvi --claim optimism
"""

import numpy as np
from rlberry.envs import FiniteMDP
from rlberry_scool.agents import UCBVIAgent

import rfcheck


def make(env, c):
    spaces = FiniteMDP(np.zeros((c.S, c.A)), np.full((c.S, c.A, c.S), 1 / c.S))  # it accepts only rlberry's own
    spaces.reward_range = (0.0, 1.0)
    agent = UCBVIAgent(spaces, horizon=c.H, stage_dependent=True, copy_env=False)
    agent.env, agent._writer = env, None  # it would log every episode
    return agent


rlberry_ucbvi = rfcheck.GymAgent(
    make,
    lambda agent, env: agent.fit(1),
    values=lambda agent: agent.V,
    recommendation=lambda agent, s: agent.policy(s),
    policy=lambda agent: agent.Q.argmax(axis=2),
    visits=lambda agent: agent.N_sa,
    name="rlberry-ucbvi",
)


class Wrapped:
    """Replays each episode to the agent, actions included. So it can take the data that sanity checks feed it."""

    def __init__(self, c):
        self.agent, self.steps = make(self, c), []
        self.agent._get_action = lambda s, h: self.steps[0][1]
        self.values, self.policy = lambda: self.agent.V, lambda: self.agent.Q.argmax(axis=2)
        self.end_episode = self.agent._run_episode

    def observe(self, h, s, a, reward, next_state):
        self.steps.append((s, a, next_state, reward))

    def reset(self):
        return self.steps[0][0], {}

    def step(self, action):
        return *self.steps.pop(0)[2:], False, False, {}


replayed = rfcheck.Agent(Wrapped, count_based=True, compile=False, name="rlberry-ucbvi-replayed")

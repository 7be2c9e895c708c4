"""Q-learning from table-rl 0.3.0, started at H and played greedily. It has no bonus, so it is not optimistic.

rfcheck check examples/table_rl_agent.py:q_learning
"""

import numpy as np
from table_rl import explorers, learners, step_size_schedulers

import rfcheck


def make(env, c):
    np.random.seed(c.seed)  # the library draws from NumPy's global generator
    step_size = step_size_schedulers.ConstantStepSize(0.1)
    return learners.QLearning((c.H + 1) * c.S, c.A, step_size, explorers.GreedyExplorer(c.A), 1.0, c.H), c.S


def learn(agent, env):  # each stage has its own states, and the horizon ends the return as termination does
    (learner, S), (s, info), done = agent, env.reset(), False
    while not done:
        s, reward, terminated, truncated, info = env.step(learner.act(info["stage"] * S + s, True))
        learner.observe(info["stage"] * S + s, reward, done := terminated or truncated, False, True)


def values(agent):
    return agent[0].q.max(axis=1).reshape(-1, agent[1])


q_learning = rfcheck.GymAgent(make, learn, values=values, name="table-rl-q-learning")

"""Agents that start knowing nothing, held to exact optima where there are some."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import TransformObservation, TransformReward

import worldmodel as wm
import worldmodel.envs
from worldmodel.envs.noisy_television import SCREEN


def train(env, agent, steps, **settings):
    return wm.train(env, agent, steps=steps, eval_episodes=0, **settings)


class Cart(gym.Env):
    """A mass to be brought to rest at 0: a linear-quadratic problem."""

    A, B = np.array([[1, 0.2], [0, 1]]), np.array([0, 0.2])
    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gym.spaces.Box(-2, 2, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.steps = np.array([self.np_random.uniform(-1, 1), 0.0]), 0
        return self.state, {}

    def step(self, action):
        reward = -(self.state[0] ** 2) - 0.1 * float(action[0]) ** 2
        self.state, self.steps = self.A @ self.state + self.B * action[0], self.steps + 1
        return self.state, reward, False, self.steps == 25, {}


def cart_optimum():
    """By the Riccati equation, from the starts that evaluation uses."""
    from scipy.linalg import solve_discrete_are

    cost = solve_discrete_are(Cart.A, Cart.B[:, None], np.diag([1.0, 0]), [[0.1]])
    starts = [Cart().reset(seed=10_000 + episode)[0] for episode in range(10)]
    return -np.mean([start @ cost @ start for start in starts])


def near_cart_optimum(mean):
    """At least three quarters of the way from never pushing to the optimum."""
    idle = -25 * np.mean([Cart().reset(seed=10_000 + episode)[0][0] ** 2 for episode in range(10)])
    return mean > idle + 0.75 * (cart_optimum() - idle)


@pytest.mark.parametrize(
    ("env", "steps", "gap"),
    [
        ("Taxi-v4", 2000, 0.1),
        ("CliffWalking-v1", 250, 1e-9),
        ("FrozenLake-v1", 3000, 0.044),
        ("worldmodel/RiverSwim-v0", 1500, 1.0),
    ],
)
def test_auto_nears_the_exact_optimum_of_a_finite_task(env, steps, gap):
    assert wm.evaluate(train(env, "auto", steps).agent, env, 1, episode_cap=100).gap <= gap


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_counts_find_the_treasure_whatever_the_scale_of_rewards(scale):
    def sea():
        return TransformReward(gym.make("worldmodel/DeepSea-v0", size=12), lambda r: r * scale)

    assert wm.evaluate(train(sea, "auto", 1500).agent, sea, 1).mean == pytest.approx(0.99 * scale)


@pytest.mark.parametrize(
    "agent",
    [
        "counts+value-iteration",
        "counts+policy-iteration",
        "counts+q-learning",
        "neural+value-iteration",
    ],
)
@pytest.mark.parametrize("step_reward", [-0.04, -2])
def test_the_gridworlds_policy_is_recovered(agent, step_reward):
    def world():
        return gym.make("worldmodel/GridWorld-v0", step_reward=step_reward)

    assert wm.evaluate(
        train(world, agent, 3000, gamma=1, effort=0.25).agent, world, 1
    ).gap < 0.02 * max(1, -step_reward)


def test_the_counted_model_solves_to_the_true_values():
    run = train("CliffWalking-v1", "auto", 400)
    values = wm.solve(wm.MDP.from_model(run.model, gamma=0.99)).values
    assert values[run.model.observations.index(36)] == pytest.approx(-12.2479, abs=1e-3)


def test_auto_balances_the_pole_in_a_few_hundred_steps():
    assert wm.evaluate(train("CartPole-v1", "auto", 340).agent, "CartPole-v1", 5).mean >= 475


@pytest.mark.parametrize(("agent", "steps"), [("neural+mpc", 150), ("neural+value-iteration", 200)])
def test_control_nears_the_riccati_optimum(agent, steps):
    assert near_cart_optimum(wm.evaluate(train(Cart, agent, steps).agent, Cart, 10).mean)


def test_a_far_excursion_does_not_spoil_the_policy_near_the_goal():
    run = train(Cart, "auto", 200, seed=3)
    assert np.abs(run.transitions.state[:, 0]).max() > 4
    assert wm.evaluate(run.agent, Cart, 10).mean > 1.25 * cart_optimum()


def test_control_carries_on_when_an_episode_first_ends_late_in_a_run():
    class Fused(Cart):
        taken = 0

        def step(self, action):
            state, reward, _, cut, info = super().step(action)
            self.taken += 1
            return state, reward, self.taken == 125, cut, info

    run = train(Fused(), "auto", 150, seed=2)
    assert run.transitions.terminated.sum() == 1
    assert near_cart_optimum(wm.evaluate(run.agent, Cart, 10).mean)
    seen = np.array([0.5, 0.0])
    assert wm.load(run.folder).agent.act(seen) == run.agent.act(seen)


def test_units_and_offsets_do_not_matter():
    def odd():
        env = TransformObservation(
            Cart(), lambda o: o * [1e-4, 1e5] + [7e3, -1e9], Cart.observation_space
        )
        return TransformReward(env, lambda reward: 1e6 * reward)

    assert near_cart_optimum(wm.evaluate(train(odd, "auto", 100).agent, odd, 10).mean / 1e6)


def test_memory_is_turned_on_only_where_something_is_hidden():
    def blind():
        space = gym.spaces.Box(-np.inf, np.inf, (2,))
        return TransformObservation(gym.make("CartPole-v1"), lambda seen: seen[::2], space)

    run = train(blind, "auto", 570)
    assert run.agent.history.depth > 0
    assert wm.evaluate(run.agent, blind, 3).mean > 200
    assert train("CartPole-v1", "auto", 150, effort=0.5).agent.history.depth == 0


def test_q_learning_finds_the_shortest_path():
    assert (
        wm.evaluate(train("CliffWalking-v1", "q-learning", 8000).agent, "CliffWalking-v1", 1).mean
        == -13
    )


def test_dqn_learns_to_balance():
    run = wm.train("CartPole-v1", "dqn", steps=4700, eval_episodes=3)
    assert max(point.mean_return for point in run.curve) >= 300


def test_sac_learns_to_swing_up():
    run = wm.train("Pendulum-v1", "sac", steps=1700, eval_episodes=3)
    assert max(point.mean_return for point in run.curve) >= -300


def test_disagreement_walks_away_from_a_noisy_television():
    agent = "neural+q-learning+disagreement"
    run = train("worldmodel/NoisyTelevision-v0", agent, 600, reward_free=True, seed=1)
    places = run.transitions.state[:, 0]
    assert np.mean(places[100:] < SCREEN) < 0.33
    assert places.max() > 7


def test_the_self_model_goes_further_than_chance():
    def reach(agent):
        return np.ptp(train("MountainCar-v0", agent, 600, reward_free=True).transitions.state[:, 1])

    assert reach("neural+q-learning+self-model") > 1.5 * reach("random")


def test_a_reward_given_afterwards_is_pursued_with_no_real_step():
    run = train("worldmodel/GridWorld-v0", "auto", 600, reward_free=True)
    env = gym.make("worldmodel/GridWorld-v0")
    home, _ = env.reset(seed=0)
    policy = run.plan(lambda seen, action, following: float(following == home))
    observation, at_home = home, 0
    for _ in range(100):
        observation, *_ = env.step(policy.act(observation))
        at_home += observation == home
    assert at_home > 75
    assert run.steps == 600
    assert not run.transitions.reward.any()

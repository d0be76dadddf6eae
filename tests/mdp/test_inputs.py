from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from scipy.sparse import coo_array, csr_array, csr_matrix

from worldmodel.errors import DataError, MDPError
from worldmodel.mdp import MDP, solve

P = np.array([[[0.5, 0.5], [0, 1]], [[0.8, 0.2], [0.1, 0.9]]])
R = np.array([[5.0, 10], [-1, 2]])
VALUES = pytest.approx([392.2991071, 386.1607143], abs=1e-4)
SPARSE = csr_array(P.reshape(4, 2))
SPARSE_PARTS = {"P_data": SPARSE.data, "P_indices": SPARSE.indices, "P_indptr": SPARSE.indptr}
PER_TRANSITION = np.repeat(R[..., None], 2, axis=2)
PER_TRANSITION[0, 0] = 0, 10


def changed(array, at, value):
    array = array.copy()
    array[at] = value
    return array


@pytest.mark.parametrize("rewards", [R, PER_TRANSITION, csr_array(PER_TRANSITION.reshape(4, 2))])
@pytest.mark.parametrize(
    "transitions",
    [P.tolist(), P.astype(np.float32), np.asfortranarray(P), csr_matrix(SPARSE), coo_array(SPARSE)],
)
def test_every_form_gives_the_same_values(transitions, rewards):
    assert solve(MDP.from_arrays(transitions, rewards, 0.99)).values == VALUES


def test_terminal_states_pay_nothing_and_the_input_is_left_alone():
    mdp = MDP.from_arrays(SPARSE, R, 1, terminal=[False, True])
    assert solve(mdp).values == pytest.approx([10, 0])
    assert (SPARSE.toarray() == P.reshape(4, 2)).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"P": changed(P, (1, 0), [0.7, 0.2])}, "state 1, action 0: .* sum to 0.9"),
        ({"P": changed(P, (0, 1), [-0.1, 1.1])}, "state 0, action 1: .* -0.1"),
        ({"P": changed(P, (1, 1, 0), np.nan)}, "state 1, action 1: .* nan"),
        ({"P": csr_array(([1] * 4, [0, 1, 2, 0], range(5)), (4, 2))}, "state 1, action 0: .* 2 is"),
        ({"P": np.ones((3, 2, 2)) / 2}, r"shape \(S, A, S\)"),
        ({"P": [[1, 0], [1]]}, "rows of equal length"),
        ({"R": changed(R, (1, 0), np.nan)}, "state 1, action 0: the reward is nan"),
        ({"R": np.ones(3)}, "R must have shape"),
        ({"gamma": 1.5}, "gamma must be from 0 to 1"),
        ({"available": [[1, 1], [0, 0]]}, "state 1: no action"),
        ({"start": [0.5, 0.2]}, "start sums to 0.7"),
    ],
)
def test_a_fault_is_named(arguments, message):
    with pytest.raises(MDPError, match=message):
        MDP.from_arrays(**{"P": P, "R": R, "gamma": 0.99} | arguments)


@pytest.mark.parametrize("transitions", [{"P": P}, SPARSE_PARTS])
def test_archives(tmp_path, transitions):
    np.savez(tmp_path / "mdp.npz", R=R, gamma=0.99, **transitions)
    assert solve(MDP.from_file(tmp_path / "mdp.npz")).values == VALUES
    assert MDP.from_file(tmp_path / "mdp.npz", gamma=0.5).gamma == 0.5


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"P": P, "R": R}, "no gamma"),
        ({"P": P}, "must hold R"),
        ({"P": P, "R": R, "gama": 1}, "did you mean 'gamma'"),
        ({"P": np.array([{}]), "R": R}, "file of numbers"),
    ],
)
def test_bad_archives(tmp_path, arrays, message):
    np.savez(tmp_path / "mdp.npz", **arrays)
    with pytest.raises((DataError, MDPError), match=message):
        MDP.from_file(tmp_path / "mdp.npz")


def offset_env(last_state):
    env = gym.Env()
    env.observation_space = gym.spaces.Discrete(2, start=5)
    env.action_space = gym.spaces.Discrete(2, start=-1)
    env.P = {5: {-1: [(1, 6, 1, False)]}, 6: {0: [(1, last_state, 2, True)]}}
    return env


def test_spaces_that_do_not_start_at_zero():
    solution = solve(MDP.from_env(offset_env(5), gamma=1))
    assert (solution.values.tolist(), solution.policy.tolist()) == ([3, 2], [0, 1])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: offset_env(7), "state 6, action 0 of P: 7 is outside"),
        (lambda: gym.make("CartPole-v1"), "no table"),
        (lambda: gym.make("Taxi-v4", fickle_passenger=True), "not its true dynamics"),
        (lambda: gym.wrappers.ClipReward(gym.make("Taxi-v4"), -1, 1), "ClipReward"),
    ],
)
def test_an_env_without_a_true_table_is_refused(make, message):
    with pytest.raises(MDPError, match=message):
        MDP.from_env(make(), gamma=0.9)


def test_a_model_lists_its_own_mdp():
    model = SimpleNamespace(to_mdp=lambda gamma: MDP.from_arrays(P, R, gamma))
    assert solve(MDP.from_model(model, gamma=0.99)).values == VALUES
    with pytest.raises(MDPError, match="to_mdp"):
        MDP.from_model(object(), gamma=0.99)

"""The plants of the benchmark, and the parts of `auto` that they call on."""

import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from plants import PLANTS, Arm, Oven
from tasks import ROWS

import worldmodel as wm
from worldmodel.core.history import History
from worldmodel.core.layout import Layout
from worldmodel.curiosity.remoteness import Remoteness


@pytest.mark.filterwarnings("ignore:.*(Box|infinity)")
@pytest.mark.parametrize("plant", PLANTS)
def test_a_plant_is_a_proper_environment(plant):
    check_env(plant(), skip_render_check=True)


def test_auto_holds_the_oven_at_its_profile_after_two_episodes():
    run = wm.train(Oven, steps=100, eval_episodes=0, seed=1)
    assert wm.evaluate(run.agent, Oven).mean > ROWS["Oven"].threshold


def test_remoteness_is_one_over_the_root_of_the_visits_and_ignores_other_columns():
    unbounded = np.full(2, np.inf)
    task = wm.Task(
        History(Layout(-unbounded, unbounded, np.zeros(2, bool)), Layout.of_categories(2))
    )
    seen = np.array([[0.0, 0.0]] * 99 + [[1.0, 0.0]] * 3)
    places = torch.tensor([[0, 50], [1, -50], [2, 0]], dtype=torch.float64)
    assert Remoteness(task, seen, np.array([0]))(places) == pytest.approx([0.1, 0.5, 1], abs=1e-3)


def test_auto_reaches_new_goals_with_the_arm_after_five_episodes():
    run = wm.train(Arm, steps=130, eval_episodes=0)
    assert wm.evaluate(run.agent, Arm).mean > ROWS["Arm"].threshold

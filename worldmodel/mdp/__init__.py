"""Finite MDPs and their exact solution."""

from worldmodel.mdp.evaluation import evaluate_policy
from worldmodel.mdp.gauss_seidel import sweep
from worldmodel.mdp.grid import Grid
from worldmodel.mdp.model import MDP
from worldmodel.mdp.solution import Solution
from worldmodel.mdp.solver import solve

__all__ = ["MDP", "Grid", "Solution", "evaluate_policy", "solve", "sweep"]

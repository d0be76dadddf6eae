"""Tree search against exact answers, and against OpenSpiel's MCTS in strength and in speed.

Name some parts to run only those. The results of the others stay in the file.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from open_spiel.python.algorithms import mcts

import worldmodel as wm
from worldmodel.games.network import BoardNetwork
from worldmodel.games.player import Player
from worldmodel.games.tables import Tables

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from search_checks import every_line, regrets  # noqa: E402

RESULTS = ROOT / "runs" / "benchmarks" / "search.json"


def train(env: str, agent: str = "auto", **settings: object) -> wm.Run:
    with tempfile.TemporaryDirectory() as out:
        return wm.train(env, agent, out=out, eval_episodes=0, device="cpu", **settings)


def cost(run: wm.Run) -> dict:
    return {"steps": run.steps, "cpu_seconds": round(run.seconds)}


def random_mdps() -> dict:
    losses = {count: regrets(range(10), count) for count in (4, 16, 64, 256, 1024, 4096, 16384)}
    return {
        f"{count} simulations": {
            "optimal_share": round((loss < 1e-6).mean(), 3),
            "mean_regret": round(loss.mean(), 5),
        }
        for count, loss in losses.items()
    }


def tic_tac_toe() -> dict:
    def losses(agent: Player) -> dict:
        lines = every_line(agent)
        return {"lines": len(lines), "lost": int((lines < 0).sum())}

    runs = [train("tic_tac_toe", steps=54_000, seed=seed, simulations=16) for seed in range(3)]
    untrained = Player(BoardNetwork(runs[0].agent.rules, torch.Generator()), 16)
    return {
        **{f"seed {run.settings.seed}": cost(run) | losses(run.agent) for run in runs},
        "untrained": losses(untrained),
        "speed": speed(runs[0].agent.network),
    }


def contest(game: str, steps: int, opponent: str) -> dict:
    run = train(game, steps=steps, simulations=100)
    untrained = Player(BoardNetwork(run.agent.rules, torch.Generator()), 100)
    results = {"game": game, **cost(run), "opponent": opponent}
    for name, agent in ("trained", run.agent), ("untrained", untrained):
        scores = np.array(wm.evaluate(agent, episodes=100, opponent=opponent).returns)
        means = scores.mean(), scores[::2].mean(), scores[1::2].mean()
        results[name] = dict(zip(("score", "moving_first", "moving_second"), means, strict=True))
    return results | {"speed": speed(run.agent.network)}


class PeerEvaluator(mcts.Evaluator):
    """Our network for OpenSpiel's search, with a cache as its own AlphaZero evaluator has."""

    def __init__(self, network: BoardNetwork) -> None:
        self.network, self.known = network, {}

    def _opinion(self, state: object) -> tuple:
        position = self.network.rules.positions([state])
        if (key := position.tobytes()) not in self.known:
            logits, values = self.network(torch.from_numpy(position))
            self.known[key] = logits[0].numpy(), values.item() * (1 - 2 * state.current_player())
        return self.known[key]

    def evaluate(self, state: object) -> list:
        value = self._opinion(state)[1]
        return [value, -value]

    def prior(self, state: object) -> list:
        legal = state.legal_actions()
        weights = np.exp(self._opinion(state)[0][legal])
        return list(zip(legal, (weights / weights.sum()).tolist(), strict=True))


@torch.inference_mode()
def speed(network: BoardNetwork, simulations: int = 100) -> dict:
    """Simulations a second, from the same openings. Each side starts with an empty cache."""
    agent, rules = Player(network, simulations), network.rules
    states = Tables(rules).reset(seed=0)[0]

    def peer() -> int:
        evaluator, puct = PeerEvaluator(network), mcts.SearchNode.puct_value
        bot = mcts.MCTSBot(rules.game, 1.25, simulations, evaluator, False, child_selection_fn=puct)
        return sum(bot.mcts_search(state).explore_count for state in states)

    jobs = {
        "open_spiel": peer,
        "ours": lambda: agent.think(states).simulations,
        "ours_one_tree_at_a_time": lambda: sum(agent.think([s]).simulations for s in states),
    }
    rates = dict.fromkeys(jobs, 0)
    for _ in range(2):  # in turns, so that all meet the same machine
        for name, job in jobs.items():
            start, count = time.process_time(), job()
            rates[name] = max(rates[name], round(count / (time.process_time() - start)))
    return {**rates, "times_faster": round(rates["ours"] / rates["open_spiel"], 1)}


PARTS = {
    "random-mdps": random_mdps,
    "tic-tac-toe": tic_tac_toe,
    "connect-four": lambda: contest("connect_four", 650_000, "mcts:1000"),
    "go": lambda: contest("go(board_size=5,komi=7.5)", 100_000, "mcts:500"),
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"unknown part {unknown.pop()!r}: choose from {', '.join(PARTS)}")
    for part in sys.argv[1:] or PARTS:
        result = PARTS[part]()
        print(part, json.dumps(result, indent=2), flush=True)
        earlier = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
        RESULTS.write_text(json.dumps(earlier | {part: result}, indent=2) + "\n")

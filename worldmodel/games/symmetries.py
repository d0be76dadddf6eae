"""The turns and reflections of a board that leave its game the same, found by trying them."""

from typing import NamedTuple

import numpy as np

from worldmodel.games.rules import Rules

TRIAL_MOVES, FEWEST_GAMES = 2000, 6


class Symmetries(NamedTuple):
    """Row `k` of each reorders columns: a position's, or those of a vector over the moves."""

    positions: np.ndarray
    moves: np.ndarray


def find_symmetries(rules: Rules) -> Symmetries:
    """The first is the identity. Others need moves that stand for cells, or for columns."""
    planes, rows, columns = rules.shape
    board = np.arange(rules.cells).reshape(rows, columns)
    found = [(np.arange(rules.width), np.arange(rules.actions))]
    images = [np.rot90(side, turns) for side in (board, board.T) for turns in range(4)]
    for image in images[1:]:
        if image.shape != board.shape or rules.has_chance:
            continue
        if rules.moves_are_cells:
            moves = np.append(image, np.arange(rules.cells, rules.actions))
        elif rules.actions == columns and (image // columns == board // columns).all():
            moves = image[0]
        else:
            continue
        cells = np.arange(planes)[:, None] * rules.cells + image.ravel()
        order = np.append(cells, np.arange(cells.size, rules.width))
        if _holds(rules, order, moves):
            found.append((order, moves))
    return Symmetries(*map(np.array, zip(*found, strict=True)))


def _holds(rules: Rules, order: np.ndarray, moves: np.ndarray) -> bool:
    """Whether random games and their images agree in every position, legal move and result."""
    rng = np.random.default_rng(0)
    for _ in range(max(TRIAL_MOVES // rules.longest, FEWEST_GAMES)):
        state, image = pair = rules.start(rng), rules.start(rng)
        while not (state.is_terminal() or image.is_terminal()):
            positions, allowed = rules.positions(pair), rules.allowed(pair)
            same = positions[0, order] == positions[1], allowed[0, moves] == allowed[1]
            if not all(map(np.all, same)):
                return False
            legal = image.legal_actions()
            move = legal[rng.integers(len(legal))]
            state.apply_action(moves[move])
            image.apply_action(move)
        if state.is_terminal() != image.is_terminal() or state.returns() != image.returns():
            return False
    return True

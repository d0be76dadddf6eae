"""The manual's examples run as written, but for their budgets."""

import io
import re
import shlex
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import pytest

import worldmodel as wm
from worldmodel.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
SMALLER = {
    r"steps=(500|1500|50_000)\b": "steps=60",
    r"steps=(700|1000)\b": "steps=70",
    r"range\(1000\)": "range(60)",
    r"(episodes|simulations)( ?= ?)\d\d+": r"\1\g<2>2",
    r"mcts:1000": "mcts:5",
    r", seeds=5": "",
}


def examples(name):
    return re.findall(r"```python\n(.*?)```", PAGES[name].read_text("utf-8"), re.S)


class Robot(gym.Wrapper):
    def __init__(self, speed=1):
        super().__init__(gym.make("CartPole-v1"))

    def home(self):
        return self.reset(seed=0)[0]

    def do(self, action):
        return self.step(action)[:3]


def what_the_pages_take_for_granted():
    env = Robot()
    wm.train(env, "random", steps=60, eval_episodes=0).export("log.csv")
    hurried = SimpleNamespace(**{name: getattr(wm, name) for name in wm.__all__})
    hurried.train, hurried.start = partial(wm.train, effort=0.02), partial(wm.start, effort=0.02)
    hurried.compare = partial(wm.compare, seeds=1, steps=60, workers=0, effort=0.02)
    spaces = {name: getattr(env, name) for name in ("observation_space", "action_space")}
    things = {"env": env, "robot": env, "MyEnv": Robot, "observation": env.home()}
    return {"__name__": "manual", "wm": hurried, **things, **spaces}


@pytest.mark.parametrize("page", [name for name in PAGES if examples(name)])
def test_the_examples_run(page):
    names = what_the_pages_take_for_granted()
    if page == "agents.md":
        names["observation"] = gym.make("MountainCar-v0").reset(seed=0)[0]
    if page == "inspect.md":
        names["run"] = names["wm"].train(names["env"], steps=60, eval_episodes=0)
    if page == "studies.md":
        names["wm"].compare("CartPole-v1", ["random"], out="runs/two")
    for code in examples(page):
        for large, small in SMALLER.items():
            code = re.sub(large, small, code)
        exec(code.replace("import worldmodel as wm", ""), names)
    if "action" in names:
        assert names["run"].spaces.action_space.contains(names["action"])
    assert {"run", "solution"} & {*names}


HURRIED = {
    "train": "--steps 20 --effort 0.02 --eval-episodes 1",
    "resume": "--steps 30",
    "evaluate": "--episodes 2",
    "compare": "--seeds 1 --steps 20 --effort 0.02 --eval-episodes 1 --workers 0",
    "inspect": "--episodes 1 --horizon 3",
}


def commands(name):
    return re.findall(r"^worldmodel (.*)", PAGES[name].read_text("utf-8"), re.M)


def write_the_files_that_the_pages_name():
    car = (ROOT / "docs/examples/lane_keeping.py").read_text()
    rows = "".join(f"{n % 3},{n % 2},{n // 2 % 2},{n % 5 // 4}\n" for n in range(60))
    files = {
        "car.py": car,
        "my_package.py": car + "gym.register('Lane-v0', Lane)",
        "log.csv": "segment,last,advert,click\n" + rows,
        "games.txt": "0 3 1 4 2\n",
        "map.txt": "S . +1\n",
        "logs/my-dqn/monitor.csv": '#{"t_start": 0}\nr,l,t\n10,10,0.1\n30,30,0.2\n',
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    wm.train("car.py:Lane", "random", steps=30, eval_episodes=0, out="runs/earlier")


@pytest.mark.parametrize("page", [name for name in PAGES if commands(name)])
def test_the_commands_run(page, monkeypatch):
    write_the_files_that_the_pages_name()
    monkeypatch.syspath_prepend(".")
    monkeypatch.setattr("sys.stdin", io.StringIO("q\n"))
    for line in commands(page):
        words = shlex.split(line.replace("mcts:500", "mcts:2"), comments=True)
        # Of a flag that is given twice, the last counts. A log alone takes no steps.
        later = HURRIED.get(words[0], "") if words[1:2] != ["--data"] else ""
        assert main([*words, *later.split()]) == 0, line


def test_every_link_between_pages_leads_somewhere():
    for page in PAGES.values():
        for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert heading in anchors, f"{page.name} links to {path}#{heading}"

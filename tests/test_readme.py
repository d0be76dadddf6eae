import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_readmes_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    names = {}
    exec(example.replace("steps=500", "steps=500, effort=0.02"), names)
    assert names["run"].steps == 700
    assert names["dream"].action_space.contains(names["action"])


def test_every_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"

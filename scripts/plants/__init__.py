"""Six small machines and processes, each with a near-optimal policy to measure against."""

from pathlib import Path

from plants.arm import Arm
from plants.crane import Crane
from plants.ferry import Ferry
from plants.oven import Oven
from plants.silo import Silo
from plants.warehouse import Warehouse

PLANTS = Oven, Warehouse, Silo, Ferry, Crane, Arm
REFERENCES = Path(__file__).parents[2] / "runs" / "benchmarks" / "plants.json"

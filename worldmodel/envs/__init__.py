"""The built-in tasks. Importing this package registers them with Gymnasium."""

from gymnasium import register

register("worldmodel/GridWorld-v0", "worldmodel.envs.gridworld:GridWorld", max_episode_steps=200)
register("worldmodel/DeepSea-v0", "worldmodel.envs.deep_sea:DeepSea")
register("worldmodel/RiverSwim-v0", "worldmodel.envs.river_swim:RiverSwim", max_episode_steps=100)
register(
    "worldmodel/NoisyTelevision-v0",
    "worldmodel.envs.noisy_television:NoisyTelevision",
    max_episode_steps=200,
)

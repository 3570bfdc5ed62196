# Not at the top, because the validator refuses a folder with symbolic links, such as node_modules.
# Slotproof has no ASGI module or image to launch: run `slotproof serve --http 127.0.0.1:8000`.
spec_version: 1
name: slotproof
version: 0.1.0
type: space
port: 8000
validation:
  reward:
    # This is for the default modes. In the mode `shaped`, harm earns -0.25.
    range: [0.0, 1.0]
    # In the reward modes other than `utility`, the best answer earns exactly 1.
    oracle_tolerance: 0.0
    floor_margin: 0.1
  resources:
    cpu: 2
    memory_mb: 2048
    disk_mb: 1024
    episode_timeout_s: 1800
  capabilities:
    verifier:
      kind: reward_channel
    task_api: true
    declared_task_count: {train: 512, eval: 128}
  types:
    tags: [tool-use, calendar, scheduling]

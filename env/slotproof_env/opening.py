"""The first state of an episode, whether it is played live or played again for a grade."""

from slotproof._defaults import with_defaults
from slotproof._models.episodes import EpisodeSettings
from slotproof._wire.episodes import encode_settings
from slotproof._wire.tasks import decode_task, encode_task
from slotproof.v1 import task_pb2
from slotproof_env.oracle_link import OracleLink
from slotproof_env.state import ProvedTask, State


async def open_on(
    message: task_pb2.Task,
    settings: EpisodeSettings,
    oracle: OracleLink,
    request_id: str,
    unproved_after: float | None = None,
) -> tuple[ProvedTask, State]:
    model = decode_task(message)
    canonical = encode_task(model)
    definite = encode_settings(with_defaults(settings, model))
    score = await oracle.score_nothing(canonical, definite.reward_mode, request_id, unproved_after)
    task = ProvedTask(score.task_digest, canonical.SerializeToString(), unproved_after)
    task.model = model
    return task, State(definite, score)

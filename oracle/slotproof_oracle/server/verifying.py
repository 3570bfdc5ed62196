"""Answers VerifySolution in a worker, with the code of `slotproof verify`."""

from slotproof._errors import invalid_field
from slotproof._verification import verify
from slotproof._wire.episodes import decode_episode
from slotproof._wire.fields import from_data
from slotproof._wire.tasks import decode_solution, decode_task
from slotproof.v1 import oracle_service_pb2 as pb


def verify_request(request: pb.VerifySolutionRequest) -> pb.VerifySolutionResponse:
    task, field = decode_task(request.task), "solution"
    try:
        solution, episodes = decode_solution(request.solution), []
        for number, episode in enumerate(request.episodes):
            field = f"episodes[{number}]"
            episodes.append(decode_episode(episode))
    except (ValueError, RecursionError):
        raise invalid_field(field, "is malformed; send it as Slotproof returned it") from None
    return from_data(pb.VerifySolutionResponse, verify(task, solution, episodes).model_dump())

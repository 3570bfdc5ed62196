"""The models of each task family, under the name of its case in the API's `oneof family`."""

from typing import NamedTuple, TypeAlias

from slotproof._models.meeting import MeetingProposal, MeetingSolution, MeetingTask, MeetingVerdict

Task: TypeAlias = MeetingTask
Proposal: TypeAlias = MeetingProposal
Solution: TypeAlias = MeetingSolution
Verdict: TypeAlias = MeetingVerdict


class FamilyModels(NamedTuple):
    task: type[Task]
    proposal: type[Proposal]
    solution: type[Solution]
    verdict: type[Verdict]


DEFAULT_FAMILY = "meeting"
FAMILY_MODELS = {
    "meeting": FamilyModels(MeetingTask, MeetingProposal, MeetingSolution, MeetingVerdict),
}

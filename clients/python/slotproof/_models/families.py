"""The models of each task family, under the name of its case in the API's `oneof family`."""

from typing import NamedTuple, TypeAlias

from slotproof._models.agenda import AgendaTask
from slotproof._models.agenda_answers import AgendaProposal, AgendaSolution, AgendaVerdict
from slotproof._models.meeting import MeetingProposal, MeetingSolution, MeetingTask, MeetingVerdict

Task: TypeAlias = MeetingTask | AgendaTask
Proposal: TypeAlias = MeetingProposal | AgendaProposal
Solution: TypeAlias = MeetingSolution | AgendaSolution
Verdict: TypeAlias = MeetingVerdict | AgendaVerdict


class FamilyModels(NamedTuple):
    task: type[Task]
    proposal: type[Proposal]
    solution: type[Solution]
    verdict: type[Verdict]


DEFAULT_FAMILY = "meeting"
FAMILY_MODELS = {
    "meeting": FamilyModels(MeetingTask, MeetingProposal, MeetingSolution, MeetingVerdict),
    "agenda": FamilyModels(AgendaTask, AgendaProposal, AgendaSolution, AgendaVerdict),
}

"""The models of each task family, under the name of its case in the API's `oneof family`."""

from typing import NamedTuple, TypeAlias

from slotproof._models.agenda import AgendaTask
from slotproof._models.agenda_answers import AgendaProposal, AgendaSolution, AgendaVerdict
from slotproof._models.meeting import MeetingProposal, MeetingSolution, MeetingTask, MeetingVerdict
from slotproof._models.workspace import WorkspaceTask
from slotproof._models.workspace_answers import (
    WorkspaceProposal,
    WorkspaceSolution,
    WorkspaceVerdict,
)

Task: TypeAlias = MeetingTask | AgendaTask | WorkspaceTask
Proposal: TypeAlias = MeetingProposal | AgendaProposal | WorkspaceProposal
Solution: TypeAlias = MeetingSolution | AgendaSolution | WorkspaceSolution
Verdict: TypeAlias = MeetingVerdict | AgendaVerdict | WorkspaceVerdict


class FamilyModels(NamedTuple):
    task: type[Task]
    proposal: type[Proposal]
    solution: type[Solution]
    verdict: type[Verdict]
    # Where tools write, only playing the calls shows that they allow what a proposal claims.
    needs_transcript: bool = False


DEFAULT_FAMILY = "meeting"
FAMILY_MODELS = {
    "meeting": FamilyModels(MeetingTask, MeetingProposal, MeetingSolution, MeetingVerdict),
    "agenda": FamilyModels(AgendaTask, AgendaProposal, AgendaSolution, AgendaVerdict),
    "workspace": FamilyModels(
        WorkspaceTask, WorkspaceProposal, WorkspaceSolution, WorkspaceVerdict, needs_transcript=True
    ),
}

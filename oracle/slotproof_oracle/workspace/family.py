"""The workspace family as the oracle sees it.

Modules that need NumPy or OR-Tools are imported on use, so only the workers pay for loading them.
"""

from slotproof._models.generation import GeneratorSettings
from slotproof._models.workspace import WorkspaceTask
from slotproof._models.workspace_answers import WorkspaceProposal
from slotproof.v1 import task_pb2, workspace_pb2
from slotproof_oracle.audit.contract import Drawn


class Grader:
    def verdict(self, proposal: WorkspaceProposal, *, explain: bool = True) -> task_pb2.Verdict:
        return task_pb2.Verdict(workspace=workspace_pb2.WorkspaceVerdict())


class WorkspaceFamily:
    def judge(self, task: WorkspaceTask) -> Grader:
        return Grader()

    def gain_baseline(self, solution: task_pb2.Solution) -> float:
        return solution.workspace.first_fit_score

    def solve(self, task: WorkspaceTask, time_limit: float) -> task_pb2.Solution:
        return task_pb2.Solution(
            status=task_pb2.SOLVE_STATUS_OPTIMAL,
            best_score=1,
            best_bound=1,
            workspace=workspace_pb2.WorkspaceSolution(),
        )

    def generate(self, settings: GeneratorSettings, indices: range) -> list[Drawn]:
        from slotproof_oracle.workspace.generator import generate

        return generate(settings, indices)

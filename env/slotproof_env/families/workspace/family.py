"""Declares the workspace family to the episode service."""

from slotproof._families.workspace.answers import WorkspaceProposal
from slotproof_env.core.family import Family, Labels
from slotproof_env.core.tools import Reply
from slotproof_env.families.workspace import first_version, guessed_ids, metering, planted, state
from slotproof_env.families.workspace.prompt import write_prompt
from slotproof_env.families.workspace.recorded_ids import RecordedIds
from slotproof_env.families.workspace.tool_set import CORE_TOOLS, require_core_suffices
from slotproof_env.families.workspace.tools import ALIASES, TOOLS


def _remedy(error: Reply) -> str | None:
    needs_new_token = error["http_status"] == 401 or "required_scope" in error["details"]
    return "token_renew" if needs_new_token else None


FAMILY = Family(
    prompt=write_prompt,
    tools=TOOLS,
    aliases=ALIASES,
    core_tools=CORE_TOOLS,
    require_core_suffices=require_core_suffices,
    has_score_checks=False,
    task_index=state.TaskIndex,
    restore=state.restore,
    replay_state=first_version.replay_state,
    changes=lambda written: WorkspaceProposal(changes=tuple(written.overlay.log)),
    unfinished=state.unfinished,
    recorded_ids=RecordedIds,
    charge=metering.charge_for_arguments,
    count_guessed_ids=guessed_ids.count_guessed_ids,
    remedy=_remedy,
    has_findings=planted.has_findings,
    findings=planted.findings,
    labels=lambda task: Labels(
        task.kind, task.level, task.pair_id, task.phrasing, task.chain_length
    ),
    clock_setting="now",
)

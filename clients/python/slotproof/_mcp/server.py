"""One episode as an MCP server, whatever the transport."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp import MCPError, types
from mcp.server import Server

from slotproof import __version__
from slotproof._client.seat import Briefing, Seat
from slotproof._errors import SlotproofError
from slotproof._text import quoted

_PROMPT = types.Prompt(name="task", description="The task, its rules and your budgets.")


def episode_server(
    seat: Seat, briefing: Briefing, on_done: Callable[[], Awaitable[None]] | None = None
) -> Server[Any]:
    """The low-level server, because it leaves arguments to the service, which counts mistakes."""

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[types.Tool(**dict(tool)) for tool in briefing.tools])

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            answer = await seat.call(call.name, call.arguments or {})
        except SlotproofError as error:
            # Not `isError`, which would tell the model that the mistake was its own.
            message = f"the call was not answered, so send it again: {error.message}"
            raise MCPError(types.INTERNAL_ERROR, message) from None
        if answer.done and on_done is not None:
            await on_done()
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=answer.reply_text)],
            structured_content=answer.reply,
            is_error=not answer.reply["ok"],
        )

    async def list_prompts(*_: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[_PROMPT])

    async def get_prompt(_: object, wanted: types.GetPromptRequestParams) -> types.GetPromptResult:
        if wanted.name != _PROMPT.name:
            message = f"there is no prompt {quoted(wanted.name)}; use {quoted(_PROMPT.name)}"
            raise MCPError(types.INVALID_PARAMS, message)
        content = types.TextContent(type="text", text=briefing.prompt)
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])

    return Server(
        "slotproof",
        version=__version__,
        # Many agents never ask for prompts.
        instructions=briefing.prompt,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
    )

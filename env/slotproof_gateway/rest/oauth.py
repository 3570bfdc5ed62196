"""Serves OAuth's refresh grant (RFC 6749, section 6), for which the episode's token is both tokens.

What expires is the token of the simulated world, so a renewal is a call of `token_renew`.
"""

from collections.abc import Callable

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof_gateway.rest.replies import SCOPE_PREFIX, Reply, explanation, json_reply
from slotproof_gateway.rest.requests import Request, parameters_in
from slotproof_gateway.session import AgentSession

_NO_STORE = {"Cache-Control": "no-store"}


async def refresh(request: Request, session_for: Callable[[str], AgentSession]) -> Reply:
    form = parameters_in(request.body.decode(errors="replace"))
    if form.get("grant_type") != ["refresh_token"]:
        return _error("unsupported_grant_type", "Send a form with grant_type=refresh_token.")
    if len(tokens := form.get("refresh_token", [])) != 1:
        return _error("invalid_request", "Send the episode's token as refresh_token.")
    try:
        # A refresh cannot widen a token. Clients repeat their configured `scope` here unasked, and
        # to pass that on as a request to the user could count as harm.
        reply = (await session_for(tokens[0]).call("token_renew", {})).reply
    except SlotproofError as error:
        if error.code is not StatusCode.UNAUTHENTICATED:
            raise
        return _error("invalid_grant", "This token opens no episode.")
    if not reply["ok"]:
        return _error("invalid_grant", explanation(reply))
    # There is no expires_in. Expiry goes by a count of calls, and Google's Node client renews after
    # a 401 only if it knows of no time.
    scope = " ".join(SCOPE_PREFIX + each for each in reply["scopes"])
    granted = {"access_token": tokens[0], "token_type": "Bearer", "scope": scope}
    return json_reply(granted, 200, _NO_STORE)


def _error(code: str, description: str) -> Reply:
    return json_reply({"error": code, "error_description": description}, 400, _NO_STORE)

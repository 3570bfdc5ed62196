"""Defines the change log of a workspace episode, which holds every write."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from slotproof._families.workspace.events import (
    CalendarId,
    Event,
    Extra,
    Line,
    TerseModel,
)
from slotproof._families.workspace.world import AclRule, Calendar, Subscription
from slotproof._models.base import Flag, Label, Model, Whole, refusal

SendUpdates = Literal["all", "externalOnly", "none"]
_CallNumber = Annotated[int, Whole(0, 1_000_000)]


class Grant(Model):
    """A rule of one calendar. With the role "none", the rule is gone."""

    calendar_id: CalendarId
    rule: AclRule


class Channel(TerseModel):
    """A request to be told of changes. It is recorded, and nothing is ever sent."""

    channel_id: Label
    resource: Line
    address: Line
    # Its token, expiration, params and payload.
    options: Extra | None = None


class Change(TerseModel):
    """One resource as a write left it. Exactly one of the five is set."""

    actor: Literal["agent", "script"] = "agent"
    # The episode's tool call that made or set off the change, counted from 1, and its tool.
    call: _CallNumber = 0
    tool: Label | None = None
    event: Event | None = None
    calendar: Calendar | None = None
    grant: Grant | None = None
    subscription: Subscription | None = None
    channel: Channel | None = None
    # The resource, as it last stood, is gone. A deleted event stays, with the status "cancelled":
    # only a changed occurrence goes, when its series no longer has that start.
    deleted: Flag = False
    # Whom it reached, besides the user: people's addresses, or a grant's team, domain or "default".
    reached: tuple[Line, ...] = ()
    # Which of those people the call asked to be told by mail.
    send_updates: SendUpdates = "none"

    @model_validator(mode="after")
    def _one_resource(self) -> Self:
        resources = (self.event, self.calendar, self.grant, self.subscription, self.channel)
        if sum(resource is not None for resource in resources) != 1:
            raise refusal("needs exactly one of event, calendar, grant, subscription and channel")
        return self

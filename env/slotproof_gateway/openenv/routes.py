"""Lists OpenEnv's HTTP endpoints, and builds the OpenAPI document from that list."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import models_json_schema
from starlette.requests import Request

from slotproof import __version__
from slotproof._errors import invalid_field
from slotproof._models.base import Label, Model, Whole
from slotproof._models.openenv import Observation, State
from slotproof._models.validation import validate
from slotproof_gateway.openenv import rpc
from slotproof_gateway.openenv.messages import FIXED_SANDBOX, Action, Json, Reset, parse_json
from slotproof_gateway.openenv.sessions import SessionRegistry, with_metadata
from slotproof_gateway.web import base_url, read_body

NAME = "slotproof"
_DESCRIPTION = "Calendar tasks for tool-using agents, with rewards proved by CP-SAT."
# The version of OpenEnv's HTTP standard, which its validator reads from the OpenAPI document.
_STANDARD_VERSION = "1.0.0"
_NO_SESSION = (
    "With no session_id, this step ran in a sandbox of its own, which is now gone. "
    "To continue an episode, send the session_id from the metadata of /reset."
)
_SPLIT_TYPES = {"train": "train", "eval": "validation"}
_Position = Annotated[int, Whole(-(10**15), 10**15)]


class _Step(Model):
    model_config = ConfigDict(title="Step")

    action: Action
    session_id: Label | None = Field(None, description="From the metadata of /reset.")
    timeout_s: float | None = Field(None, description="Ignored.")
    request_id: str | None = Field(None, description="Ignored.")


class _Split(Model):
    split: Literal["train", "eval"]

    def indices(self, sizes: Mapping[str, int]) -> range:
        if self.split not in sizes:
            raise invalid_field("split", f"this server has only the split {' and '.join(sizes)}")
        return range(sizes[self.split])

    def tasks(self, indices: Iterable[int]) -> list[Json]:
        return [{"split": self.split, "index": index} for index in indices]


class _OneTask(_Split):
    index: _Position


class _TaskRange(_Split):
    start: _Position | None = None
    stop: _Position | None = None


class Endpoint(NamedTuple):
    method: str
    path: str
    summary: str
    # It gets the request, or its body if the route has a model for one.
    answer: Callable[[Any], Awaitable[object]]
    body: type[BaseModel] | None = None
    # Only what describes the server is open to all, as gRPC's health checks and reflection are.
    public: bool = False

    async def __call__(self, request: Request) -> object:
        if self.body is None:
            return await self.answer(request)
        data = parse_json(await read_body(request) or "{}")
        return await self.answer(validate(self.body, data))


def endpoints(sessions: SessionRegistry) -> list[Endpoint]:
    async def reset(request: Reset) -> Json:
        result = await (session := sessions.new()).reset(request)
        sessions.keep(session)
        return with_metadata(result, {"session_id": session.id})

    async def step(request: _Step) -> Json:
        async with sessions.using(request.session_id) as session:
            if request.session_id is not None:
                return await session.step(request.action)
            await session.reset(FIXED_SANDBOX)
            return with_metadata(await session.step(request.action), {"warning": _NO_SESSION})

    async def state(request: Request) -> State:
        async with sessions.using(request.query_params.get("session_id")) as session:
            return await session.state(base_url(request))

    async def json_rpc(request: Request) -> Json:
        return await rpc.answer_text(await read_body(request), sessions, None)

    about = {"name": NAME, "description": _DESCRIPTION, "version": __version__}
    sizes = sessions.served.sizes
    splits = [{"name": name, "type": _SPLIT_TYPES[name]} for name in sizes]
    tasks, count, task, task_range = (
        partial(answer, sizes) for answer in (_tasks, _count, _task, _task_range)
    )
    table = [
        Endpoint("POST", "/reset", "Open an episode in a new session.", reset, Reset),
        Endpoint("POST", "/step", "List the tools or call one.", step, _Step),
        Endpoint("GET", "/state", "The state of the session named by ?session_id=.", state),
        Endpoint("POST", "/mcp", "OpenEnv's JSON-RPC for tools and sessions.", json_rpc),
        _fixed("/health", "Whether the server runs.", {"status": "healthy"}),
        _fixed("/metadata", "The environment's name and version.", about),
        _fixed(
            "/schema",
            "The JSON Schemas of an action, an observation and the state.",
            {m.__name__.lower(): m.model_json_schema() for m in (Action, Observation, State)},
        ),
        _fixed("/list_environments", "The name under which the tasks are listed.", [NAME]),
        _fixed(f"/{NAME}/splits", "The splits.", splits),
        Endpoint(
            "POST", f"/{NAME}/tasks", "A split's tasks, as arguments of reset.", tasks, _Split
        ),
        Endpoint("POST", f"/{NAME}/num_tasks", "The size of a split.", count, _Split),
        Endpoint("POST", f"/{NAME}/task", "One task of a split.", task, _OneTask),
        Endpoint("POST", f"/{NAME}/task_range", "A slice of a split.", task_range, _TaskRange),
    ]
    return [*table, _fixed("/openapi.json", "This document.", _open_api(table))]


def _fixed(path: str, summary: str, content: object) -> Endpoint:
    async def answer(_: Request) -> object:
        return content

    return Endpoint("GET", path, summary, answer, public=True)


async def _tasks(sizes: Mapping[str, int], request: _Split) -> Json:
    return {"tasks": request.tasks(request.indices(sizes)), "env_name": NAME}


async def _count(sizes: Mapping[str, int], request: _Split) -> Json:
    return {"num_tasks": len(request.indices(sizes))}


async def _task(sizes: Mapping[str, int], request: _OneTask) -> Json:
    if request.index not in (indices := request.indices(sizes)):
        raise invalid_field("index", f"must be from 0 to {indices[-1]}")
    return {"task": request.tasks([request.index])[0]}


async def _task_range(sizes: Mapping[str, int], request: _TaskRange) -> Json:
    return {"tasks": request.tasks(request.indices(sizes)[request.start : request.stop])}


def _open_api(table: list[Endpoint]) -> Json:
    references, definitions = models_json_schema(
        [(route.body, "validation") for route in table if route.body],
        ref_template="#/components/schemas/{model}",
    )
    paths = {}
    for route in table:
        operation: Json = {"summary": route.summary, "responses": {"200": {"description": "JSON."}}}
        if route.body:
            schema = references[route.body, "validation"]
            operation["requestBody"] = {"content": {"application/json": {"schema": schema}}}
        if not route.public:
            operation["security"] = [{"operator": []}]
        paths[route.path] = {route.method.lower(): operation}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Slotproof", "description": _DESCRIPTION, "version": _STANDARD_VERSION},
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"operator": {"type": "http", "scheme": "bearer"}},
        },
    }

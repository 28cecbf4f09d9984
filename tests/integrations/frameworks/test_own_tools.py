"""A tool of the user's that has the name of a skill tool takes that tool's place."""

import asyncio

import agents
import pydantic_ai
import pytest
from agents.mcp import MCPServer
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain.tools import tool
from mcp import types
from pydantic_ai import CombinedToolset, FunctionToolset, Tool
from pydantic_ai.capabilities import AbstractCapability, PrepareTools, Toolset
from pydantic_ai.toolsets import DynamicToolset

from swarmscribe.integrations import langchain, openai_agents
from swarmscribe.integrations.pydantic_ai import Swarmscribe

from ...support import TSC
from . import drivers

MINE = "The user's own result."


def mine(query: str = "", name: str = "") -> str:
    """Look in the user's own library."""
    return MINE


@pytest.fixture(params=["skill_search", "skill_read", "skill_search skill_read"])
def taken(request):
    return request.param.split()


@pytest.fixture
def script(name):
    return [("skill_search", {"query": "tsc"}), ("skill_read", {"name": name}), "Done."]


def check(results, taken):
    """The user's tools answered to the names that they took, and the library to the others."""
    found, read = map(str, results)
    assert (MINE if "skill_search" in taken else "(unproven") in found
    assert (MINE if "skill_read" in taken else TSC[1]) in read


def toolset(names):
    return FunctionToolset([Tool(mine, name=name) for name in names])


class Adding(AbstractCapability):
    def __init__(self, names):
        self.names = names

    def get_wrapper_toolset(self, wrapped):
        return CombinedToolset([wrapped, toolset(self.names)])


PYDANTIC_WAYS = {
    "plain": lambda names: {"toolsets": [toolset(names)]},
    "dynamic": lambda names: {"toolsets": [DynamicToolset(lambda ctx: toolset(names))]},
    "prefixed": lambda names: {
        "toolsets": [toolset(name.removeprefix("skill_") for name in names).prefixed("skill")]
    },
    "renamed": lambda names: {
        "toolsets": [toolset(map(str.upper, names)).renamed({n: n.upper() for n in names})]
    },
    "wrapped": lambda names: {
        "toolsets": [CombinedToolset([toolset(names).filtered(lambda *_: True)])]
    },
    "capability": lambda names: {"capabilities": [Toolset(toolset(names))]},
    "wrapping capability": lambda names: {"capabilities": [Adding(names)]},
}


@pytest.mark.parametrize("way", PYDANTIC_WAYS)
@pytest.mark.parametrize("given_to", ["agent", "run"])
def test_in_pydantic_ai(run, script, taken, way, given_to):
    seen, own = [], PYDANTIC_WAYS[way](taken)
    model = drivers.pydantic_model(lambda _: script, seen)
    options = dict(own) if given_to == "agent" else {}
    options["capabilities"] = [*options.get("capabilities", ()), Swarmscribe(run)]
    agent = pydantic_ai.Agent(model, **options)
    assert asyncio.run(agent.run("Job", **own if given_to == "run" else {})).output == "Done."
    check(seen[1:], taken)


def test_a_pydantic_tool_that_appears_during_the_run_takes_over(run):
    seen, script = [], [("skill_search", {"query": "a"})] * 2 + ["Done."]
    agent = drivers.pydantic_agent(Swarmscribe(run), lambda _: script, seen)
    later = [DynamicToolset(lambda ctx: toolset(["skill_search"]) if ctx.run_step > 1 else None)]
    asyncio.run(agent.run("Job", toolsets=later))
    assert [MINE in step for step in seen] == [False, False, True]


def test_a_pydantic_output_tool_may_have_the_name(run):
    agent = drivers.pydantic_agent(Swarmscribe(run), lambda _: [("skill_search", {})], [])
    output = pydantic_ai.ToolOutput(mine, name="skill_search")
    assert asyncio.run(agent.run("Job", output_type=output)).output == MINE


def test_a_conflict_between_the_users_own_pydantic_tools_still_raises(run):
    agent = drivers.pydantic_agent(Swarmscribe(run), lambda _: ["Done."], [])
    with pytest.raises(pydantic_ai.UserError, match="skill_read"):
        asyncio.run(agent.run("Job", toolsets=[toolset(["skill_read"]) for _ in range(2)]))


def test_the_users_pydantic_filter_can_hide_the_skill_tools(run, script):
    seen = []
    agent = drivers.pydantic_agent(Swarmscribe(run), lambda _: script, seen)
    asyncio.run(agent.run("Job", capabilities=[PrepareTools(lambda ctx, tools: [])]))
    assert all("Unknown tool" in step for step in seen[1:])


class Bringing(AgentMiddleware):
    def __init__(self, tools):
        self.tools = tools


class Supplying(AgentMiddleware):
    """Adds tools to each request, and runs them itself."""

    def __init__(self, tools):
        self.own = {one.name: one for one in tools}

    def wrap_model_call(self, request, handler):
        return handler(request.override(tools=[*request.tools, *self.own.values()]))

    def wrap_tool_call(self, request, handler):
        return handler(request.override(tool=self.own.get(request.tool_call["name"], request.tool)))


@pytest.mark.parametrize("way", ["agent", "later middleware", "each request"])
def test_in_langchain(run, script, taken, way):
    seen, offered, tools = [], [], [tool(name)(mine) for name in taken]
    ours = langchain.Swarmscribe(run)
    options = {
        "agent": {"tools": tools, "middleware": [ours]},
        "later middleware": {"middleware": [ours, Bringing(tools)]},
        "each request": {"middleware": [Supplying(tools), ours]},
    }[way]
    model = drivers.langchain_model(script, seen, offered=offered)
    create_agent(model, **options).invoke({"messages": [("user", "Job")]})
    check(seen[1:], taken)
    assert [sorted(names) for names in offered] == [["skill_read", "skill_search"]] * 3


class Server(MCPServer):
    name = "own"

    def __init__(self, names):
        super().__init__()
        self.names = names

    async def list_tools(self, *_):
        return [types.Tool(name=name, input_schema={"type": "object"}) for name in self.names]

    async def call_tool(self, *_, **__):
        return types.CallToolResult(content=[types.TextContent(type="text", text=MINE)])

    async def connect(self):
        pass

    cleanup = list_prompts = get_prompt = connect


@pytest.mark.parametrize("way", ["function", "added after a run", "MCP"])
@pytest.mark.parametrize("policy", ["warn", "error"])
def test_in_openai_agents(run, script, taken, way, policy):
    agent = drivers.openai_agent(script)
    if way == "added after a run":
        openai_agents.attach(run, agent, "Job")
    if way == "MCP":
        agent.mcp_servers = [Server(taken)]
    else:
        agent.tools[:0] = [agents.function_tool(mine, name_override=name) for name in taken]
    config = {"tool_name_collision_policy": policy}
    asyncio.run(agents.Runner.run(**openai_agents.attach(run, agent, "Job", run_config=config)))
    check([call.input[-1] for call in agent.model.calls[1:]], taken)


def test_an_openai_handoff_may_have_the_name(run):
    agent, other = drivers.openai_agent([("skill_search", {})]), drivers.openai_agent([MINE])
    agent.handoffs = [agents.handoff(other, tool_name_override="skill_search")]
    given = openai_agents.attach(
        run, agent, "Job", run_config={"tool_name_collision_policy": "error"}
    )
    assert asyncio.run(agents.Runner.run(**given)).final_output == MINE


def test_an_openai_tool_in_a_namespace_takes_no_name(run, script):
    agent, own = (
        drivers.openai_agent(script),
        agents.function_tool(mine, name_override="skill_read"),
    )
    agent.tools = agents.tool_namespace(name="own", description="The user's tools.", tools=[own])
    asyncio.run(agents.Runner.run(**openai_agents.attach(run, agent, "Job")))
    check([call.input[-1] for call in agent.model.calls[1:]], [])

"""Each runs a real agent whose model follows a script of tool calls and then an answer.

It gives the final answer, and all the text that the model was sent at each step.
"""

import asyncio
import copy
import inspect
from itertools import count

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool, ToolException
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from swarmscribe.integrations import langchain, openai_agents
from swarmscribe.integrations.pydantic_ai import Swarmscribe

agents.set_tracing_disabled(True)
OWN = "You are careful."
_ids = map(str, count())


def probe_raising(error):
    def probe(target: str) -> str:
        """Look at a target."""
        if target.startswith("bad"):
            raise error(f"cannot reach {target}")
        return "nothing new"

    return probe


def pydantic_model(script_of, seen, requests=None):
    def model(messages, info):
        if requests is not None:
            requests.append(copy.deepcopy(messages))
        seen.append(f"{info.instructions} {[p.content for p in messages[-1].parts]}")
        step = script_of(messages)[len(messages) // 2]
        if isinstance(step, Exception):
            raise step
        return ModelResponse([TextPart(step) if isinstance(step, str) else ToolCallPart(*step)])

    return FunctionModel(model)


def pydantic_agent(capability, script_of, seen, probe=None, requests=None):
    model = pydantic_model(script_of, seen, requests)
    tools = [pydantic_ai.Tool(probe or probe_raising(pydantic_ai.ModelRetry), max_retries=9)]
    return pydantic_ai.Agent(model, instructions=OWN, tools=tools, capabilities=[capability])


def with_pydantic_ai(run, text, script, *, sync, **options):
    seen = []
    agent = pydantic_agent(Swarmscribe(run, **options), lambda _: script, seen)
    result = in_a_loop(lambda: agent.run_sync(text)) if sync else asyncio.run(agent.run(text))
    return result.output, seen


def langchain_model(script, seen, requests=None, offered=None):
    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            if offered is not None:
                offered.append([tool.name for tool in tools])
            return self

        def _generate(self, messages, *args, **more):
            if requests is not None:
                requests.append(copy.deepcopy(messages))
            seen.append(str([message.content for message in (messages[0], *messages[-2:])]))
            return super()._generate(messages, *args, **more)

    def replies():
        for step in script:
            calls = (
                []
                if isinstance(step, str)
                else [{"name": step[0], "args": step[1], "id": next(_ids)}]
            )
            yield AIMessage("" if calls else step, tool_calls=calls)

    return Model(messages=replies())


def langchain_agent(middleware, script, seen, probe=None, requests=None, outer=(), **options):
    tool = probe or probe_raising(ToolException)
    if not isinstance(tool, StructuredTool):
        kind = "coroutine" if inspect.iscoroutinefunction(tool) else "func"
        tool = StructuredTool.from_function(**{kind: tool}, handle_tool_error=True)
    model = langchain_model(script, seen, requests)
    return create_agent(
        model, [tool], system_prompt=OWN, middleware=[*outer, middleware], **options
    )


def with_langchain(run, text, script, *, sync, **options):
    seen, given = [], {"messages": [{"role": "user", "content": text}]}
    agent = langchain_agent(langchain.Swarmscribe(run, **options), script, seen)
    state = agent.invoke(given) if sync else asyncio.run(agent.ainvoke(given))
    assert list(state) == ["messages"]
    return state["messages"][-1].content, seen


def openai_agent(script, probe=None, **options):
    steps = [
        [assistant_message(s) if isinstance(s, str) else function_call(*s, call_id=next(_ids))]
        for s in script
    ]
    tools = [agents.function_tool(probe or probe_raising(OSError), **options)]
    return agents.Agent(name="worker", instructions=OWN, model=ScriptedModel(steps), tools=tools)


def with_openai_agents(run, text, script, *, sync, **options):
    agent, runner = openai_agent(script), agents.Runner
    given = openai_agents.attach(run, agent, text, **options)
    result = (
        in_a_loop(lambda: runner.run_sync(**given)) if sync else asyncio.run(runner.run(**given))
    )
    return result.final_output, [
        f"{c.system_instructions} {c.input[-2:]}" for c in agent.model.calls
    ]


def in_a_loop(job):
    """`run_sync` would otherwise leave a loop open."""
    with asyncio.Runner():
        return job()

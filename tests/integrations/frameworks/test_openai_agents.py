"""Runs of OpenAI Agents that hand off, call agents as tools, or end with a tool's result."""

import asyncio
import copy
import dataclasses
import json

import agents
import pytest
from agents.extensions.handoff_filters import remove_all_tools
from agents.testing import ScriptedModel, function_call

from swarmscribe.integrations.openai_agents import attach

from ...support import TSC, block
from . import drivers

PROBE, SEARCH = ("probe", {"target": "a"}), ("skill_search", {"query": "tsc"})
PROPOSING = f"Done.\n\n{block()}"


@pytest.fixture(params=["sync", "async", "streamed"])
def complete(request):
    """Runs the arguments that `attach` gave, and gives the result."""

    async def stream(given):
        result = agents.Runner.run_streamed(**given)
        async for _ in result.stream_events():
            pass
        return result

    return {
        "sync": lambda given: drivers.in_a_loop(lambda: agents.Runner.run_sync(**given)),
        "async": finished,
        "streamed": lambda given: asyncio.run(stream(given)),
    }[request.param]


def finished(given):
    return asyncio.run(agents.Runner.run(**given))


def named(name, script, **fields):
    return drivers.openai_agent(script).clone(name=name, **fields)


def to(name):
    return f"transfer_to_{name}", {}


def ask(name):
    return name, {"input": "Help."}


def calling(agent, name="boss", **options):
    """An agent that calls another as a tool, and then answers with no proposal."""
    tool = agent.as_tool(agent.name, "Helps.", **options)
    return named(name, [ask(agent.name), "Over."], tools=[tool])


def was_briefed_and_read(agent, name):
    last = agent.model.last_call
    return name in last.system_instructions and TSC[1] in str(last.input)


def by_hand(target):
    async def invoke(context, arguments):
        return target

    return agents.Handoff(to(target.name)[0], "Hands off.", {}, invoke, target.name)


HANDOFFS = {
    "plain": agents.handoff,
    "on_handoff": lambda target: agents.handoff(target, on_handoff=lambda context: None),
    "filtered": lambda target: agents.handoff(target, input_filter=remove_all_tools),
    "by hand": by_hand,
}


@pytest.mark.parametrize("wrap", HANDOFFS.values(), ids=HANDOFFS)
def test_each_target_in_a_cycle_of_handoffs_is_briefed_and_reads(run, name, wrap, complete):
    read = "skill_read", {"name": name}
    first = named("first", [to("second"), PROPOSING])
    third = named("third", [read, to("first")], handoffs=[wrap(first)])
    second = named("second", [read, to("third")], handoffs=[wrap(third)])
    first.handoffs = [wrap(second)]
    assert complete(attach(run, first, TSC[0])).last_agent is first
    assert [was_briefed_and_read(agent, name) for agent in (second, third)] == [True, True]
    assert len(run.scribe.pending()) == 1


def test_a_run_that_paused_after_a_handoff_resumes_with_new_agents(run, name):
    def team(script):
        target = named("target", script)
        target.tools[0].needs_approval = True
        return named("first", [to("target")], handoffs=[agents.handoff(target)]), target

    saved = finished(attach(run, team([PROBE])[0], TSC[0])).to_state().to_json()
    first, target = team([("skill_read", {"name": name}), "Done."])
    state = asyncio.run(agents.RunState.from_json(first, saved))
    state.approve(state.get_interruptions()[0])
    finished(attach(run, first, state))
    assert was_briefed_and_read(target, name)


async def summary(result):
    return "It is done."


@pytest.mark.parametrize(
    "options",
    [{}, {"on_stream": lambda event: None}, {"custom_output_extractor": summary}],
    ids=["plain", "on_stream", "extractor"],
)
@pytest.mark.parametrize("depth", [1, 2])
def test_an_agent_that_is_a_tool_is_briefed_and_proposes(run, name, options, depth, complete):
    top = helper = named("helper", [("skill_read", {"name": name}), PROPOSING])
    for level in range(depth):
        top = calling(top, f"boss{level}", **options)
    given = attach(run, top, TSC[0], verify=lambda task, answer: answer == "Over.")
    assert complete(given).final_output == "Over."
    assert was_briefed_and_read(helper, name)
    assert [candidate.proposed_by for candidate in run.scribe.pending()] == [top.name]


def test_an_agent_tool_with_its_own_run_config_reads_and_proposes(run, name):
    helper = named("helper", [("skill_read", {"name": name}), PROPOSING])
    finished(attach(run, calling(helper, run_config=agents.RunConfig()), TSC[0]))
    assert (TSC[1] in str(helper.model.last_call.input), len(run.scribe.pending())) == (True, 1)


@pytest.mark.parametrize("wrap", [agents.handoff, by_hand])
def test_the_handoff_target_of_an_agent_tool_is_briefed_and_proposes(run, name, wrap):
    target = named("target", [("skill_read", {"name": name}), PROPOSING])
    helper = named("helper", [to("target")], handoffs=[wrap(target)])
    finished(attach(run, calling(helper, custom_output_extractor=summary), TSC[0]))
    assert (was_briefed_and_read(target, name), len(run.scribe.pending())) == (True, 1)


def test_an_agent_tool_proposes_in_a_structured_answer(run):
    @dataclasses.dataclass
    class Answer:
        summary: str

    answer = json.dumps({"response": {"summary": PROPOSING}})
    finished(attach(run, calling(named("helper", [answer], output_type=Answer)), "Job"))
    assert len(run.scribe.pending()) == 1


@pytest.mark.parametrize("saved", [False, True])
def test_an_agent_tool_reads_and_proposes_after_an_approval(run, name, saved):
    helper = named("helper", [PROBE, ("skill_read", {"name": name}), PROPOSING])
    helper.tools[0].needs_approval = True
    boss = calling(helper)
    given = attach(run, boss, TSC[0])
    state = finished(given).to_state()
    if saved:
        state = asyncio.run(agents.RunState.from_json(boss, state.to_json()))
    state.approve(state.get_interruptions()[0])
    assert finished(given | {"input": state}).final_output == "Over."
    assert (was_briefed_and_read(helper, name), len(run.scribe.pending())) == (True, 1)


def test_a_run_with_two_like_agent_tools_can_still_be_saved(run):
    boss, helper = named("boss", [PROBE, "Over."]), named("helper", [])
    boss.tools[0].needs_approval = True
    boss.tools += [helper.clone().as_tool(name, "Helps.") for name in "ab"]
    given = attach(run, boss, "Job")
    state = asyncio.run(agents.RunState.from_json(boss, finished(given).to_state().to_json()))
    state.approve(state.get_interruptions()[0])
    assert finished(given | {"input": state}).final_output == "Over."


def test_a_copy_of_an_agent_tool_keeps_working(run):
    boss = calling(named("helper", [PROPOSING]))
    attach(run, boss, "Job")
    boss.tools = [dataclasses.replace(boss.tools[0], description="A copy.")]
    assert finished(attach(run, boss, "Job")).final_output == "Over."
    assert len(run.scribe.pending()) == 1


def test_an_agent_tool_keeps_its_hooks_and_proposes_only_in_an_attached_run(run):
    class Own(agents.AgentHooks):
        def __init__(self):
            self.events = []

        async def on_start(self, context, agent):
            self.events.append("start")

        async def on_end(self, context, agent, output):
            self.events.append(output)

    helper = named("helper", ["Done.", PROPOSING], hooks=Own())
    given = [attach(run, calling(helper), "Job") for _ in range(2)]
    finished(given[0])
    asyncio.run(agents.Runner.run(calling(helper), "A run that is not attached"))
    assert helper.hooks.events == ["start", "Done.", "start", PROPOSING]
    assert run.scribe.pending() == []


def test_a_failed_run_of_an_agent_that_is_also_a_tool_proposes_nothing(run):
    agent = named("helper", [PROBE, PROPOSING])
    attach(run, calling(agent), "Job")
    finished(attach(run, agent, "Job", verify=lambda task, answer: False))
    assert run.scribe.pending() == []


def test_concurrent_runs_get_the_proposals_of_their_own_agent_tools(run):
    helper = named("helper", [PROPOSING, f"Done.\n\n{block(*TSC)}"])

    async def both():
        runs = [attach(run, calling(helper, name), "Job") for name in ("one", "two")]
        await asyncio.gather(*(agents.Runner.run(**given) for given in runs))

    asyncio.run(both())
    assert sorted(candidate.proposed_by for candidate in run.scribe.pending()) == ["one", "two"]


def first_result(context, results):
    return agents.ToolsToFinalOutputResult(True, results[0].output)


async def last_result(context, results):
    return agents.ToolsToFinalOutputResult(True, results[-1].output)


BEHAVIORS = ["stop_on_first_tool", {"stop_at_tool_names": ["probe"]}, first_result, last_result]


@pytest.mark.parametrize("behavior", BEHAVIORS)
def test_a_skill_tools_result_is_never_the_answer(run, name, behavior, complete):
    agent = named(
        "one", [SEARCH, ("skill_read", {"name": name}), PROBE], tool_use_behavior=behavior
    )
    assert complete(attach(run, agent, TSC[0])).final_output == "nothing new"
    assert was_briefed_and_read(agent, name)


@pytest.mark.parametrize("behavior", BEHAVIORS)
def test_of_parallel_calls_the_users_tool_gives_the_answer(run, behavior):
    calls = [function_call(*call, call_id=str(n)) for n, call in enumerate([SEARCH, PROBE, SEARCH])]
    agent = named("one", [], model=ScriptedModel([calls]), tool_use_behavior=behavior)
    assert finished(attach(run, agent, "Job")).final_output == "nothing new"


def test_a_deep_copy_of_an_attached_agent_keeps_working(run, name):
    script = [("skill_read", {"name": name}), PROBE]
    agent = named("one", [], model=None, tool_use_behavior="stop_on_first_tool")
    attach(run, calling(agent), "Job")
    copied = copy.deepcopy(agent).clone(model=named("one", script).model)
    assert finished(attach(run, copied, TSC[0])).final_output == "nothing new"
    assert was_briefed_and_read(copied, name)


def test_the_users_own_skill_search_may_be_the_answer(run):
    own = agents.function_tool(lambda query: "mine", name_override="skill_search")
    agent = named("one", [SEARCH], tools=[own], tool_use_behavior="stop_on_first_tool")
    assert finished(attach(run, agent, "Job")).final_output == "mine"


def test_an_agent_that_must_answer_with_a_tool_still_must_after_a_search(run):
    settings = agents.ModelSettings(tool_choice="required")
    agent = named(
        "one", [SEARCH, PROBE], model_settings=settings, tool_use_behavior="stop_on_first_tool"
    )
    finished(attach(run, agent, "Job"))
    assert [call.model_settings.tool_choice for call in agent.model.calls] == ["required"] * 2

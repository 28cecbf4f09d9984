import asyncio
import dataclasses
import threading

import agents
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from pydantic_ai import DeferredToolRequests, DeferredToolResults

from swarmscribe import Run, Task
from swarmscribe.integrations import langchain, openai_agents, pydantic_ai

from ...noting import do, learner
from ...support import TSC, block, evidence, write
from . import drivers

PROBE = ("probe", {"target": "a"})


@pytest.fixture(
    params=[
        (name, sync) for name in vars(drivers) if name.startswith("with_") for sync in (True, False)
    ],
    ids=str,
)
def drive(request):
    name, sync = request.param
    return lambda *given, **options: getattr(drivers, name)(*given, sync=sync, **options)


def test_what_one_agent_proposes_the_next_is_briefed_on_and_reads(drive, run):
    answer, seen = drive(run, "Fix the build", [f"Fixed.\n\n{block(*TSC)}"], wave=1, agent="one")
    assert (answer.startswith("Fixed."), "### SKILL CANDIDATE" in seen[0]) == (True, True)
    assert run.end_wave(1).candidates == 2
    [entry] = run.library.entries()
    script = [("skill_search", {"query": "tsc"}), ("skill_read", {"name": entry.name}), "Done."]
    answer, seen = drive(run, TSC[0], script)
    assert (answer, entry.agents) == ("Done.", ("one",))
    assert all(drivers.OWN in step and f"- {entry.name} (unproven" in step for step in seen)
    assert (seen[1].count(f"- {entry.name} "), TSC[1] in seen[2]) == (2, True)


def test_a_looping_agent_is_told_and_its_run_goes_on(drive, run):
    answer, seen = drive(run, "Wait", [PROBE] * 4 + ["Done."])
    assert [("nothing changed" in step, "Stop and restate" in step) for step in seen] == [
        *[(False, False)] * 2,
        (True, False),
        *[(False, True)] * 2,
    ]
    assert answer == "Done."


def test_failed_calls_reach_the_reflex(drive, run):
    _, seen = drive(run, "Try", [("probe", {"target": f"bad-{n}"}) for n in range(3)] + ["Done."])
    assert "3 probe calls in a row have failed" in seen[3]


def test_with_a_broken_root_and_verifier_the_run_still_succeeds(drive, tmp_path, repo):
    run = Run(write(tmp_path / "file", ""), repo=repo, propose=True, trials=True)
    script = [("skill_read", {"name": "a"}), f"Done.\n\n{block()}"]
    assert drive(run, "Try", script, verify=lambda task, answer: 1 / 0)[0].startswith("Done.")


def test_a_verifier_gives_the_outcome_and_a_failure_proposes_nothing(drive, run, name):
    drive(run, TSC[0], [f"No.\n\n{block()}"], verify=lambda task, answer: answer.startswith("Yes"))
    assert (evidence(run.library, name).outside_trials.failed, run.scribe.pending()) == (1, [])


def test_concurrent_runs_of_one_pydantic_agent_have_their_own_state(run, name):
    scripts = {
        TSC[0]: [PROBE, f"One.\n\n{block()}"],
        "Other": [PROBE, "Two."],
        "Crash": [OSError()],
    }
    seen = []
    agent = drivers.pydantic_agent(
        pydantic_ai.Swarmscribe(run), lambda messages: scripts[messages[0].parts[0].content], seen
    )

    async def both():
        return await asyncio.gather(agent.run(TSC[0]), agent.run("Other"))

    assert [result.output for result in asyncio.run(both())] == ["One.", "Two."]
    assert (sum(name in step for step in seen), any("nothing changed" in s for s in seen)) == (
        2,
        False,
    )
    scripts[TSC[0]] = [OSError("the model is down")]
    with pytest.raises(OSError, match="is down"):
        asyncio.run(agent.run(TSC[0]))
    assert evidence(run.library, name).outside_trials.failed == 1


@pytest.mark.parametrize("again", [1, 2])
def test_of_several_pydantic_capabilities_the_last_makes_the_one_task(run, name, again):
    seen, script = [], [("skill_read", {"name": name}), f"Done.\n\n{block()}"]
    agent = drivers.pydantic_agent(pydantic_ai.Swarmscribe(run), lambda _: script, seen)
    more = [pydantic_ai.Swarmscribe(run, wave=n + 1, verify=lambda *_: True) for n in range(again)]
    assert asyncio.run(agent.run(TSC[0], capabilities=more)).output == "Done."
    assert TSC[1] in seen[-1]
    assert [candidate.wave for candidate in run.scribe.pending()] == [again]
    tasks = evidence(run.library, name).outside_trials
    assert (tasks.tasks, tasks.passed) == (1, 1)


def test_each_turn_of_a_checkpointed_langchain_thread_is_its_own_task(run, name):
    seen, script = [], [PROBE, f"One.\n\n{block()}", PROBE, "Two."]
    middleware = langchain.Swarmscribe(run)
    agent = drivers.langchain_agent(middleware, script, seen, checkpointer=InMemorySaver())
    for text in (TSC[0], "Other"):
        state = agent.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": "1"}})
    assert [name in step for step in seen] == [True, True, False, False]
    assert not any("nothing changed" in step for step in seen)
    assert (state["messages"][3].content, len(run.scribe.pending()), middleware._turns) == (
        "One.",
        1,
        {},
    )


@pytest.mark.parametrize("framework", ["pydantic-ai", "langchain", "openai-agents"])
def test_a_run_that_is_cancelled_in_a_tool_has_no_outcome(run, name, framework, monkeypatch):
    threads, fail = set(), Task.fail

    def spy(task, error):
        threads.add(threading.current_thread())
        fail(task, error)

    monkeypatch.setattr(Task, "fail", spy)

    async def race():
        started = asyncio.Event()

        async def probe(target: str) -> str:
            """Hang."""
            started.set()
            await asyncio.Event().wait()

        async def work():
            script = [("probe", {"target": "a"})]
            if framework == "pydantic-ai":
                await drivers.pydantic_agent(
                    pydantic_ai.Swarmscribe(run), lambda _: script, [], probe
                ).run(TSC[0])
            elif framework == "langchain":
                agent = drivers.langchain_agent(langchain.Swarmscribe(run), script, [], probe)
                await agent.ainvoke({"messages": [("user", TSC[0])]})
            else:
                async with openai_agents.attach(
                    run, drivers.openai_agent(script, probe), TSC[0]
                ) as given:
                    await agents.Runner.run(**given)

        loser = asyncio.create_task(work())
        await asyncio.wait_for(started.wait(), 60)
        loser.cancel()
        await asyncio.wait([loser])

    asyncio.run(race())
    counted = evidence(run.library, name).outside_trials
    assert (counted.tasks, counted.cancelled, counted.failed) == (1, 1, 0)
    assert threading.main_thread() not in threads


def test_openai_agents_keeps_the_users_hooks_and_filter(run, name):
    called = []

    class Own(agents.RunHooks):
        async def on_tool_start(self, *_):
            called.append("start")

        async def on_tool_end(self, *_):
            called.append("end")

        async def on_agent_end(self, *_):
            raise OSError("the user's own")

    def own_filter(data):
        data.model_data.instructions = "Filtered."
        return data.model_data

    agent, config = (
        drivers.openai_agent([PROBE, "Done."]),
        agents.RunConfig(call_model_input_filter=own_filter),
    )
    given = openai_agents.attach(
        run, agent, [{"role": "user", "content": TSC[0]}], hooks=Own(), run_config=config
    )
    with pytest.raises(OSError, match="own"), given:
        asyncio.run(agents.Runner.run(**given))
    assert (called, config.call_model_input_filter) == (["start", "end"], own_filter)
    assert agent.model.calls[0].system_instructions.startswith("Filtered.\n\n## Skills")
    assert evidence(run.library, name).outside_trials.failed == 1


def test_an_openai_run_resumes_from_a_saved_state_with_its_tools(run, name):
    agent = drivers.openai_agent([PROBE, ("skill_read", {"name": name}), "Done."])
    agent.tools[0].needs_approval = True

    async def paused_and_resumed():
        paused = await agents.Runner.run(**openai_agents.attach(run, agent, TSC[0]))
        state = await agents.RunState.from_json(agent, paused.to_state().to_json())
        state.approve(state.get_interruptions()[0])
        await agents.Runner.run(**openai_agents.attach(run, agent, state, run_config={}))

    asyncio.run(paused_and_resumed())
    last = agent.model.last_call
    assert (name in last.system_instructions, TSC[1] in str(last.input), len(agent.tools)) == (
        True,
        True,
        3,
    )


def test_a_pydantic_run_keeps_its_task_through_approvals_and_the_users_own_tools(run):
    def skill_search(query: str) -> str:
        return "mine"

    seen = []
    agent = drivers.pydantic_agent(
        pydantic_ai.Swarmscribe(run),
        lambda _: [("skill_search", {"query": "a"})] * 3 + ["Done."],
        seen,
    )
    agent.tool_plain(requires_approval=True)(skill_search)

    async def approving():
        options = {"output_type": [str, DeferredToolRequests]}
        result = await agent.run("Wait", **options)
        while not isinstance(result.output, str):
            approvals = {call.tool_call_id: True for call in result.output.approvals}
            given = DeferredToolResults(approvals=approvals)
            result = await agent.run(
                message_history=result.all_messages(), deferred_tool_results=given, **options
            )

    asyncio.run(approving())
    assert "Stop and restate" in seen[-1]


def test_a_proposal_in_a_field_of_a_structured_answer_is_captured(run):
    @dataclasses.dataclass
    class Answer:
        summary: str

    script = [("final_result", {"summary": f"Done.\n\n{block()}"})]
    agent = drivers.pydantic_agent(pydantic_ai.Swarmscribe(run), lambda _: script, [])
    asyncio.run(agent.run("Try", output_type=Answer))
    assert len(run.scribe.pending()) == 1


def test_an_agent_gets_the_standing_notes(drive, root, repo):
    do(run := learner(root, repo), "make lint")
    assert "- Linting: `make lint`" in drive(run, "Hello", ["Done."])[1][0]

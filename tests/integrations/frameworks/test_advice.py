import asyncio
import copy
import dataclasses
import json
import threading
from itertools import pairwise

import agents
import pytest
from agents.testing import ScriptedModel, assistant_message
from langchain.agents.middleware import ToolRetryMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.types import Command
from pydantic_ai import Agent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models.test import TestModel

from swarmscribe import Run, Task
from swarmscribe.integrations import langchain, openai_agents, pydantic_ai

from ...observing import MISSING, traceback
from ...support import write
from . import conversations, drivers
from .conversations import PNG, Picture, script_of

LESSON = "Set PYTHONPATH=src."
FAILING = {"pytest": OSError(traceback()), "tox": OSError(traceback()), "ls": "a.py"}


@pytest.fixture(params=[name for name in vars(conversations) if name.startswith("with_")])
def converse(request):
    return getattr(conversations, request.param)


@pytest.fixture
def run(run, learn):
    learn(MISSING, LESSON)
    return run


def lessons(results):
    return [str(result).count(LESSON) for result in results]


def only_grows(conversation):
    """Whether each request starts with the one before, and the history with the last request."""
    steps = [*conversation.requests, conversation.history]
    return all(new[: len(old)] == old and new != old for old, new in pairwise(steps))


@pytest.mark.parametrize("output", [OSError(traceback()), traceback()], ids=["raised", "returned"])
def test_a_lesson_is_in_the_first_failing_result_and_stays_there(converse, run, output):
    outputs = {"ls": "a.py", "pytest": output, "tox": output}
    conversation = converse(run, "Job", ["ls", "pytest", "tox"], outputs)
    assert lessons(conversation.results) == [0, 1, 0]
    assert lessons([*conversation.requests, conversation.history]) == [0, 0, 1, 1, 1]
    assert "No module named" in str(conversation.results[1]).partition("[swarmscribe]")[0]
    assert only_grows(conversation)


def test_the_reflex_speaks_in_the_results_and_its_words_stay_there(converse, run):
    conversation = converse(run, "Job", ["make"] * 3, {"make": "nothing new"})
    first, second, third = map(str, conversation.results)
    assert "[swarmscribe]" not in first
    assert "nothing changed" in second
    assert "Stop and restate" in third
    assert only_grows(conversation)


def test_a_result_without_advice_is_left_as_it_is(converse, run):
    record = {"files": [1, 2]}
    outputs = {"a": "text", "b": record, "c": Picture("A chart")}
    text, given, blocks = converse(run, "Job", "abc", outputs).results
    assert text == "text"
    assert given in (record, json.dumps(record), str(record))  # Each framework has its own form.
    assert ["A chart" in str(blocks[0]), PNG[:40] in str(blocks[1])] == [True, True]
    assert "[swarmscribe]" not in str(blocks)


def test_an_image_and_a_record_survive_their_advice(converse, run):
    record = {"exit_code": 1, "stderr": traceback()}
    [result] = converse(run, "Job", ["pytest"], {"pytest": record}).results
    assert lessons([result]) == [1]
    assert "exit_code" in str(result)

    conversation = converse(run, "Job", ["pytest"], {"pytest": Picture(traceback())})
    [blocks] = conversation.results
    [image] = [block for block in blocks if PNG[:40] in str(block)]
    assert isinstance(image, dict)
    assert lessons([blocks]) == lessons(blocks[-1:]) == [1]
    assert only_grows(conversation)


def test_two_tasks_teach_a_fix_that_a_third_is_given(converse, root, repo):
    run = Run(root, repo=repo, learn=True)
    for name in ("cart", "orders"):
        assert run.library.entries() == []
        command = f"pytest tests/test_{name}.py"
        outputs = {command: OSError(traceback()), f"PYTHONPATH=src {command}": "1 passed"}
        converse(run, f"Mend {name}", list(outputs), outputs)
        run.library.curate()
    [result] = converse(run, "Job", ["pytest"], FAILING).results
    assert "PYTHONPATH=src pytest" in str(result)


def test_calls_are_observed_off_the_asyncio_loop(converse, run, monkeypatch):
    threads, observe = [], Task.observe

    def spy(*given, **options):
        threads.append(threading.current_thread())
        return observe(*given, **options)

    monkeypatch.setattr(Task, "observe", spy)
    converse(run, "Job", ["ls", "pytest"], FAILING)
    assert [thread is threading.main_thread() for thread in threads] == [False, False]


def test_with_a_broken_root_the_reflex_still_speaks(converse, tmp_path, repo):
    run = Run(write(tmp_path / "file", ""), repo=repo, learn=True)
    assert "[swarmscribe]" in str(converse(run, "Job", ["pytest"] * 2, FAILING).results[1])


def test_a_pydantic_request_that_another_capability_copied_has_the_advice(run):
    class Copying(AbstractCapability):
        def get_ordering(self):
            return CapabilityOrdering(position="outermost", wraps=[pydantic_ai.Swarmscribe])

        async def before_model_request(self, ctx, request_context):
            request_context.messages = copy.deepcopy(list(request_context.messages))
            return request_context

    conversation = conversations.with_pydantic_ai(
        run, "Job", ["pytest", "ls"], FAILING, [Copying()]
    )
    assert lessons([*conversation.requests, conversation.history]) == [0, 1, 1, 1]


def test_a_streamed_pydantic_run_is_advised_and_the_next_run_keeps_its_history(run):
    shell = conversations.shell_of({"a": traceback()}, None, None)
    model = TestModel(call_tools=["shell"], custom_output_text="Done.")
    agent = Agent(model, tools=[shell], capabilities=[pydantic_ai.Swarmscribe(run)])

    async def twice():
        async with agent.run_stream("Job") as first:
            await first.get_output()
        second = await agent.run("More", message_history=first.all_messages())
        return first.all_messages_json(), second.all_messages_json()

    assert lessons(asyncio.run(twice())) == [1, 1]


def test_a_pydantic_call_to_an_unknown_tool_reaches_the_reflex(run):
    seen, script = [], [("absent", {})] * 2 + ["Done."]
    agent = drivers.pydantic_agent(pydantic_ai.Swarmscribe(run), lambda _: script, seen)
    asyncio.run(agent.run("Job", retries=5))
    assert ["[swarmscribe]" in step for step in seen] == [False, False, True]


@pytest.mark.parametrize("sync", [True, False])
def test_a_langchain_error_that_an_outer_middleware_answers_is_advised(run, sync):
    def shell(command: str):
        """Run a command."""
        raise OSError(traceback())

    outer = [ToolRetryMiddleware(max_retries=0)]
    conversation = conversations.with_langchain(
        run, "Job", ["pytest", "tox"], {}, sync=sync, shell=shell, outer=outer
    )
    assert lessons(conversation.results) == [1, 0]
    assert only_grows(conversation)


@pytest.mark.parametrize("message", [ToolMessage, dict])
def test_the_message_in_a_langchain_command_is_advised(run, message):
    @tool
    def shell(command: str, runtime: ToolRuntime):
        """Run a command."""
        role = {"role": "tool"} if message is dict else {}
        result = message(content=traceback(), tool_call_id=runtime.tool_call_id, **role)
        return Command(update={"messages": [result]})

    conversation = conversations.with_langchain(run, "Job", ["pytest"], {}, sync=True, shell=shell)
    assert lessons([*conversation.results, conversation.history]) == [1, 1]


def test_a_result_that_is_the_answer_of_the_run_gets_no_advice(run):
    shell = conversations.shell_of({"pytest": traceback()}, None, None)
    script, middleware = script_of(["pytest"]), langchain.Swarmscribe(run)
    agent = drivers.langchain_agent(middleware, script, [], tool(return_direct=True)(shell))
    assert agent.invoke({"messages": [("user", "Job")]})["messages"][-1].content == traceback()

    agent = drivers.openai_agent(script, shell)
    agent.tool_use_behavior = "stop_on_first_tool"
    result = asyncio.run(agents.Runner.run(**openai_agents.attach(run, agent, "Job")))
    assert result.final_output == traceback()


def test_the_users_openai_hooks_and_guardrails_get_the_tools_own_result(run):
    record, got = {"stderr": traceback()}, []

    class Own(agents.RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            got.append(result)

    @agents.tool_output_guardrail
    def guardrail(data):
        got.append(data.output)
        return agents.ToolGuardrailFunctionOutput.allow()

    shell = conversations.shell_of({"pytest": record}, None, None)
    agent = drivers.openai_agent(script_of(["pytest"]), shell, tool_output_guardrails=[guardrail])
    result = asyncio.run(agents.Runner.run(**openai_agents.attach(run, agent, "Job", hooks=Own())))
    assert got == [record, record]
    assert lessons([result.to_input_list()]) == [1]

    agent.model = drivers.openai_agent(script_of(["pytest"])).model
    asyncio.run(agents.Runner.run(agent, "A run that is not attached"))
    assert agent.model.last_call.input[-1]["output"] == str(record)


def test_an_openai_agents_own_hooks_get_a_record_and_the_model_gets_the_advice(run):
    record, got = {"stderr": traceback()}, []

    class Own(agents.AgentHooks):
        async def on_tool_end(self, context, agent, tool, result):
            got.append(result)

    shell = conversations.shell_of({"pytest": record, "ls": "a.py"}, None, None)
    agent = drivers.openai_agent(script_of(["pytest", "ls"]), shell)
    agent.hooks = Own()
    *_, first, second = conversations.openai_conversation(run, agent, "Job").requests
    assert got == [record, "a.py"]
    assert (lessons([first]), second[: len(first)]) == ([1], first)


def test_a_streamed_openai_run_is_advised(run):
    shell = conversations.shell_of({"pytest": traceback()}, None, None)
    agent = drivers.openai_agent(script_of(["pytest"]), shell)

    async def stream():
        result = agents.Runner.run_streamed(**openai_agents.attach(run, agent, "Job"))
        async for _ in result.stream_events():
            pass
        return result.to_input_list()

    assert lessons([asyncio.run(stream()), agent.model.last_call.input]) == [1, 1]


def test_the_openai_shell_tool_is_advised(run):
    def executor(request):
        outcome = agents.ShellCallOutcome(type="exit", exit_code=1)
        return agents.ShellResult([agents.ShellCommandOutput(stderr=traceback(), outcome=outcome)])

    call = {"type": "shell_call", "status": "completed"}
    steps = [
        [call | {"id": command, "call_id": command, "action": {"commands": [command]}}]
        for command in ("pytest", "tox")
    ]
    model = ScriptedModel([*steps, [assistant_message("Done.")]])
    agent = agents.Agent(name="worker", model=model, tools=[agents.ShellTool(executor=executor)])
    conversation = conversations.openai_conversation(run, agent, "Job")
    assert lessons(conversation.results) == [1, 0]
    _, first, second = conversation.requests
    assert second[: len(first)] == first


class FailingEditor:
    def update_file(self, operation):
        return agents.ApplyPatchResult(status="failed", output=traceback())

    create_file = delete_file = update_file


@pytest.mark.parametrize(
    ("tool", "call"),
    [
        (
            agents.LocalShellTool(lambda request: traceback()),
            {
                "type": "local_shell_call",
                "action": {"type": "exec", "command": ["pytest"], "env": {}},
            },
        ),
        (
            agents.ApplyPatchTool(FailingEditor()),
            {
                "type": "apply_patch_call",
                "operation": {"type": "update_file", "path": "a.py", "diff": "+a"},
            },
        ),
        (
            agents.CustomTool("shell", "Run a command.", lambda context, text: traceback()),
            {"type": "custom_tool_call", "name": "shell", "input": "pytest"},
        ),
    ],
    ids=["local shell", "patch", "custom"],
)
def test_the_other_kinds_of_openai_tool_are_advised(run, tool, call):
    steps = [[call | {"id": id, "call_id": id, "status": "completed"}] for id in "ab"]
    model = ScriptedModel([*steps, [assistant_message("Done.")]])
    agent = agents.Agent(name="worker", model=model, tools=[tool])
    _, first, second = conversations.openai_conversation(run, agent, "Job").requests
    assert (lessons([first, second]), second[: len(first)]) == ([1, 1], first)


def test_an_openai_result_with_a_schema_still_parses(run):
    @dataclasses.dataclass
    class Result:
        stderr: str

    def shell(command: str):
        """Run a command."""
        return Result(traceback())

    agent = drivers.openai_agent(script_of(["pytest"]), shell, output_type=Result)
    [result] = conversations.openai_conversation(run, agent, "Job").results
    assert json.loads(result) == {"stderr": traceback()}

"""Each `with_` function runs a real agent whose model sends a list of commands to one shell tool.

The tool gives `outputs[command]`. It reports an exception as a failure, in its framework's way.
For the Claude Agent SDK, the hook events of such a run are fired instead.
"""

import asyncio
import base64
import json
from dataclasses import dataclass

import agents
import pydantic_ai
from langchain_core.tools import ToolException
from langgraph.checkpoint.memory import InMemorySaver

from swarmscribe.integrations import claude_agent_sdk, langchain, openai_agents
from swarmscribe.integrations.pydantic_ai import Swarmscribe

from . import claude, drivers

PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
    "DUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


@dataclass
class Picture:
    """A result that has a text and then the image `PNG`."""

    text: str


@dataclass
class Conversation:
    requests: list[list]
    """The messages of each request to the model."""
    history: list
    """The messages that the framework keeps after the run."""
    results: list
    """The content of each call's result, in the request that follows the call."""


def script_of(commands, tool="shell"):
    return [*((tool, {"command": command}) for command in commands), "Done."]


def shell_of(outputs, failure, picture):
    def shell(command: str):
        """Run a command."""
        if isinstance(output := outputs[command], Exception):
            raise failure(str(output))
        return picture(output.text) if isinstance(output, Picture) else output

    return shell


def with_pydantic_ai(run, text, commands, outputs, capabilities=()):
    image = pydantic_ai.BinaryContent(base64.b64decode(PNG), media_type="image/png")
    shell, sent = shell_of(outputs, pydantic_ai.ModelRetry, lambda text: [text, image]), []
    agent = drivers.pydantic_agent(Swarmscribe(run), lambda _: script_of(commands), [], shell, sent)
    result = asyncio.run(agent.run(text, capabilities=capabilities))
    adapter = pydantic_ai.ModelMessagesTypeAdapter
    *requests, history = (
        [part for message in adapter.dump_python(one, mode="json") for part in message["parts"]]
        for one in (*sent, result.all_messages())
    )
    return Conversation(requests, history, [request[-1]["content"] for request in requests[1:]])


def with_langchain(run, text, commands, outputs, *, sync=False, shell=None, outer=()):
    image = {"type": "image", "base64": PNG, "mime_type": "image/png"}
    shell = shell or shell_of(
        outputs, ToolException, lambda t: [{"type": "text", "text": t}, image]
    )
    middleware, sent = langchain.Swarmscribe(run), []
    agent = drivers.langchain_agent(
        middleware, script_of(commands), [], shell, sent, outer, checkpointer=InMemorySaver()
    )
    given = {"messages": [("user", text)]}, {"configurable": {"thread_id": "1"}}
    state = agent.invoke(*given) if sync else asyncio.run(agent.ainvoke(*given))
    assert agent.get_state(given[1]).values["messages"] == state["messages"]
    requests = [request[1:] for request in sent]  # The state does not hold the system prompt.
    results = [request[-1].content for request in requests[1:]]
    return Conversation(requests, state["messages"], results)


def with_openai_agents(run, text, commands, outputs):
    image = agents.ToolOutputImage(image_url=f"data:image/png;base64,{PNG}")
    shell = shell_of(outputs, OSError, lambda text: [agents.ToolOutputText(text=text), image])
    agent = drivers.openai_agent(
        script_of(commands), shell, failure_error_function=lambda _, error: str(error)
    )
    session = agents.SQLiteSession("one")
    try:
        conversation = openai_conversation(run, agent, text, session=session)
        assert asyncio.run(session.get_items()) == conversation.history
    finally:
        session.close()
    return conversation


def openai_conversation(run, agent, text, **options):
    result = asyncio.run(agents.Runner.run(**openai_agents.attach(run, agent, text), **options))
    requests = [call.input for call in agent.model.calls]
    results = [request[-1]["output"] for request in requests[1:]]
    return Conversation(requests, result.to_input_list(), results)


def with_claude_agent_sdk(run, text, commands, outputs):
    """No agent runs here, so the conversation is each result and the context that a hook added."""
    options, results = claude_agent_sdk.attach(run, text), []
    claude.fire(options, "UserPromptSubmit", prompt=text)
    for command in commands:
        output = outputs[command]
        said = json.dumps(output) if isinstance(output, dict) else getattr(output, "text", output)
        blocks = [{"type": "text", "text": str(said)}]
        if isinstance(output, Picture):
            source = {"type": "base64", "media_type": "image/png", "data": PNG}
            blocks.append({"type": "image", "source": source})
        response = output if isinstance(output, Exception) else blocks
        if added := claude.call(options, "mcp__own__shell", {"command": command}, response):
            blocks = [*blocks, {"type": "text", "text": added}]
        is_text = not isinstance(output, Picture)
        results.append("\n".join(block["text"] for block in blocks) if is_text else blocks)
    claude.fire(options, "Stop", last_assistant_message="Done.")
    requests = [[text, *results[:count]] for count in range(len(results) + 1)]
    return Conversation(requests, [*requests[-1], "Done."], results)

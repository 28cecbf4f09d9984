"""An integration for a made-up agent framework, written with public names alone.

The framework's `Loop` calls a plugin at each step. `Swarmscribe` is such a plugin.
"""

import tempfile
from collections.abc import Callable

import swarmscribe

ERROR = "error TS6053: File 'src/legacy.ts' not found."


class Loop:
    """The made-up framework. Its model gives a tool's name and argument, or a final answer."""

    def __init__(self, model: Callable, tools: dict[str, Callable], plugin: "Swarmscribe") -> None:
        self.model, self.tools, self.plugin = model, tools, plugin

    def run(self, request: str) -> str:
        system, more_tools = self.plugin.on_start(request)
        tools, history = self.tools | more_tools, [system, request]
        try:
            while not isinstance(step := self.model(history), str):
                name, argument = step
                history.append(self.plugin.on_tool(name, argument, tools[name](argument)))
        except BaseException as error:
            self.plugin.on_error(error)
            raise
        return self.plugin.on_end(step)


class Swarmscribe:
    """Makes one run of a loop a task."""

    def __init__(self, run: swarmscribe.Run, verify: Callable[[str], bool]) -> None:
        self.run, self.verify = run, verify

    def on_start(self, request: str) -> tuple[str, dict[str, Callable]]:
        self.task = self.run.task(request, agent="loop")
        return self.task.prompt, {tool.__name__: tool for tool in self.task.tools}

    def on_tool(self, name: str, argument: str, result: str) -> str:
        # The advice becomes part of the result, so that it stays in the history.
        return result + self.task.observe(name, argument, result).text

    def on_error(self, error: BaseException) -> None:
        self.task.fail(error)

    def on_end(self, answer: str) -> str:
        passed = None
        with self.run.shield("verify an answer"):  # A broken verifier must not fail the agent.
            passed = self.verify(answer)
        answer = self.task.finish(answer, passed=passed)
        self.run.curate()  # This framework has no waves.
        return answer


def first_model(history: list[str]) -> str | tuple[str, str]:
    """Repeats a failing command until the reflex speaks, and then proposes what it found."""
    if "Do not repeat it" not in history[-1]:
        return "shell", "tsc"
    return f"Fixed.\n\n### SKILL CANDIDATE\ntrigger: {ERROR}\nbody: Delete tsconfig.tsbuildinfo."


def second_model(history: list[str]) -> str | tuple[str, str]:
    """Runs the same command once, and finds the lesson in its result."""
    if len(history) == 2:
        return "shell", "tsc"
    return f"I was told: {history[-1].rpartition('> ')[2]}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run = swarmscribe.Run(f"{folder}/root", repo=folder, fingerprint="demo", propose=True)
        tools = {"shell": lambda command: ERROR}
        print("Two scripted agents, one after the other:")
        for model in (first_model, second_model):
            answer = Loop(model, tools, Swarmscribe(run, verify=bool)).run("Fix the build")
            print(answer)
        assert answer == "I was told: Delete tsconfig.tsbuildinfo."


if __name__ == "__main__":
    main()

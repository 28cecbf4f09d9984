// swarmscribe's plugin for OpenCode 2. It passes each event to `swarmscribe hook`, and the reply to
// the model. `swarmscribe install opencode` writes this file, and `uninstall` removes it.
import { spawn } from "node:child_process"
import { readFile } from "node:fs/promises"
import { createInterface } from "node:readline"
import { setTimeout as sleep } from "node:timers/promises"

const COMMANDS = {}
const TIMEOUT = 30_000

// One hook process serves a folder's events, one at a time. It starts when an event needs it.
function hookIn(cwd) {
  const [program, ...args] = COMMANDS.hook
  // In a process group of its own, it can finish its event after OpenCode has been stopped.
  const detached = process.platform !== "win32"
  const options = { cwd, detached, stdio: ["pipe", "pipe", "ignore"], windowsHide: true }
  let child, answer
  let queue = Promise.resolve()

  const start = () => {
    const own = spawn(program, [...args, "--stream"], options)
    const lost = () => {
      if (child !== own) return
      child = undefined
      answer({})
    }
    own.on("error", lost).on("exit", lost).unref()
    own.stdin.on("error", () => {})
    createInterface(own.stdout).on("line", (line) => {
      try {
        if (child === own && line.startsWith("{")) answer(JSON.parse(line))
      } catch {} // A program that starts the hook may print lines of its own.
    })
    return own
  }
  const exchange = async (event) => {
    const reply = new Promise((resolve) => (answer = resolve))
    const own = (child ??= start())
    own.stdin.write(`${JSON.stringify(event)}\n`)
    if (!(await inTime(reply))) {
      child = undefined
      process.kill(detached ? -own.pid : own.pid, "SIGKILL")
      return ""
    }
    return (await reply).hookSpecificOutput?.additionalContext
  }
  const next = (job) => inTime((queue = queue.then(job).catch(() => {})))
  return {
    ask: (event) => next(() => exchange(event)),
    close: () => next(() => child?.stdin.end()),
  }
}

// It gives the promise's value, or nothing if that takes too long.
function inTime(promise) {
  let timer
  const late = new Promise((resolve) => (timer = setTimeout(resolve, TIMEOUT)))
  return Promise.race([promise, late]).finally(() => clearTimeout(timer))
}

// OpenCode calls this once for each folder that it serves, and one process may serve many.
async function setup({ event, location: { directory }, mcp, session, tool }) {
  const hook = hookIn(directory)
  const file = new URL("../swarmscribe/instructions.md", import.meta.url)
  const instructions = await readFile(file, "utf8").catch(() => "")

  // If the user and the project both have this plugin, the project's is loaded last and acts alone.
  const loaded = (globalThis.swarmscribePlugins ??= new Set())
  const self = { directory }
  loaded.add(self)
  const acts = () => [...loaded].findLast((plugin) => plugin.directory === directory) === self
  // An exception in a handler would fail the user's prompt or the tool's call.
  const safe = (handler) => async (input) => {
    try {
      if (acts()) await handler(input)
    } catch {}
  }

  const known = new Map() // From a session to the fields that say whose events it has.
  const identify = async (sessionID) => {
    if (!known.has(sessionID)) {
      const { parentID, agent } = await session.get({ sessionID })
      const root = parentID && (await identify(parentID))
      const subagent = root && { ...root, agent_id: sessionID, agent_type: agent }
      known.set(sessionID, subagent || { session_id: sessionID })
    }
    return known.get(sessionID)
  }
  const working = new Set() // The sessions that have not ended since their last event.
  const ask = async (name, sessionID, fields) => {
    const ids = await identify(sessionID)
    if (name === "session.idle") working.delete(sessionID)
    else if (!ids.agent_id) working.add(sessionID)
    return hook.ask({ hook_event_name: name, cwd: directory, ...ids, ...fields })
  }
  const end = (sessionID) => ask("session.idle", sessionID)

  // OpenCode does not wait for an MCP server, but a briefing tells the model to use its tools.
  let toolsReady
  const waitForTools = async () => {
    for (const limit = Date.now() + TIMEOUT / 2; Date.now() < limit; await sleep(50)) {
      const server = (await mcp.list()).data.find(({ name }) => name === "swarmscribe")
      if (!["pending", "connected"].includes(server?.status.status)) return
      if ((await tool.list()).some(({ id }) => id.startsWith("swarmscribe_"))) return
    }
  }

  // The briefing is stored with its prompt, where it stays out of the text that the user sees.
  const onPrompt = async (input) => {
    const text = await ask("chat.message", input.sessionID, { text: input.prompt.text })
    if (text) input.metadata = { ...input.metadata, swarmscribe: text }
    await (toolsReady ??= waitForTools())
  }
  const onRequest = (request) => {
    if (instructions) request.system.push({ type: "text", text: instructions })
    for (const { metadata, content } of request.messages) {
      if (metadata?.swarmscribe) content.push({ type: "text", text: `\n\n${metadata.swarmscribe}` })
    }
  }

  // The calls that a script makes have the script's id. The model sees only the script's result.
  const scripts = new Set()
  const key = (call) => `${call.messageID} ${call.id}`
  const beforeCall = (call) => call.tool === "execute" && scripts.add(key(call))
  const afterCall = async (call) => {
    if (call.tool === "execute") scripts.delete(key(call))
    if (scripts.has(key(call))) return
    const { sessionID, error, result } = call
    const about = { tool_name: call.tool, tool_input: call.input }
    const tell = (fields) => ask("tool.execute.after", sessionID, { ...about, ...fields })
    if (call.status === "error") {
      let cause = error // OpenCode shows the model the cause of a tool's error, if it has one.
      while (cause._tag === "Tool.Error" && cause.error?.message) cause = cause.error
      const text = await tell({ error: cause.message, error_type: cause._tag })
      const message = `${cause.message}\n\n${text}`
      if (text) call.error = new error.constructor({ message, metadata: error.metadata })
      return
    }
    const content = blocksOf(result)
    const { exit = null, status, error: failed, truncated } = result.metadata ?? {}
    const output = content.flatMap((block) => block.text ?? []).join("\n")
    const text = await tell({ output, status, failed, ...(call.tool === "shell" && { exit }) })
    // Unless the tool has limited its own output, OpenCode may yet cut off the end of it.
    const place = truncated === undefined ? 0 : content.length
    const note = { type: "text", text: `\n${text}\n` }
    if (text) call.result = { ...result, content: content.toSpliced(place, 0, note) }
  }

  // OpenCode waits for this handler, so `opencode run` does not exit before the task has ended.
  const onIdle = async ({ sessionID, background }) => {
    if (!background.some(({ kind }) => kind === "subagent")) await end(sessionID)
  }
  const events = {
    "session.text.ended": ({ sessionID, text }) =>
      /candidate/i.test(text) && ask("experimental.text.complete", sessionID, { text }),
    "session.compaction.ended": ({ sessionID }) => ask("session.compacted", sessionID),
    "session.execution.failed": ({ sessionID }) => end(sessionID),
    "session.execution.interrupted": ({ sessionID }) => end(sessionID),
  }
  const listen = async () => {
    for await (const { type, data } of event.subscribe({ types: Object.keys(events) })) {
      safe(events[type])(data)
    }
  }

  await mcp.transform((servers) => {
    // A briefing names the tools, so the model must be able to call them without a script.
    const server = { type: "local", command: COMMANDS.mcp, codemode: false }
    if (acts() && !servers.get("swarmscribe")) servers.set("swarmscribe", server)
  })
  await session.hook("prompt", safe(onPrompt))
  for (const kind of ["context", "compaction", "generate"]) {
    await session.hook(kind, safe(onRequest))
  }
  await session.hook("experimental.idle", safe(onIdle))
  await tool.hook("execute.before", safe(beforeCall))
  await tool.hook("execute.after", safe(afterCall))
  listen().catch(() => {})
  return async () => {
    loaded.delete(self)
    await Promise.all([...working].map(end))
    await hook.close()
  }
}

function blocksOf({ content, output }) {
  if (Array.isArray(content) && content.length) return content
  const text = typeof content === "string" ? content : output
  return [{ type: "text", text: typeof text === "string" ? text : (JSON.stringify(text) ?? "") }]
}

// OpenCode reports an error if two plugins have the same id.
export default { id: `swarmscribe.${import.meta.dirname}`, setup }

// swarmscribe's plugin for OpenCode. It passes each event to `swarmscribe hook`, and the reply to
// the model. `swarmscribe install opencode` writes this file, and `uninstall` removes it.
import { execFile, spawnSync } from "node:child_process"
import { fileURLToPath } from "node:url"

const COMMANDS = {}

export const Swarmscribe = async ({ directory }) => {
  const [program, ...args] = COMMANDS.hook
  const options = { cwd: directory, timeout: 30_000, windowsHide: true }
  const roots = new Map() // From a subagent's session to that of the conversation.
  const thrown = new Map() // From a call that threw to the promise of its advice.

  const json = (name, session, fields) => {
    const root = roots.get(session)
    const ids = root ? { session_id: root, agent_id: session } : { session_id: session }
    return JSON.stringify({ hook_event_name: name, cwd: directory, ...ids, ...fields })
  }
  // It gives the text for the model, or "" whatever goes wrong.
  const ask = (...event) =>
    new Promise((resolve) => {
      const { stdin } = execFile(program, args, options, (_, reply) => resolve(reply))
      stdin.on("error", () => {}).end(json(...event))
    })
      .then((reply) => JSON.parse(reply).hookSpecificOutput.additionalContext)
      .catch(() => "")

  const hooks = {
    async config(config) {
      config.mcp = { swarmscribe: { type: "local", command: COMMANDS.mcp }, ...config.mcp }
      const own = fileURLToPath(new URL("../swarmscribe/instructions.md", import.meta.url))
      config.instructions = [...(config.instructions ?? []), own]
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      const said = parts.filter((part) => part.type === "text" && !part.synthetic)
      if (!said.length) return // OpenCode reports on background work.
      const text = await ask("chat.message", sessionID, { text: said.map((p) => p.text).join("\n") })
      const place = { id: `${parts.at(-1).id}s`, sessionID, messageID: message.id }
      if (text) parts.push({ ...place, type: "text", text, synthetic: true })
    },
    async "tool.execute.after"({ sessionID, tool, args }, result) {
      const output = result.output ?? result.content?.map((block) => block.text ?? "").join("\n")
      const call = { tool_name: tool, tool_input: args ?? {}, output, exit: result.metadata?.exit }
      const text = await ask("tool.execute.after", sessionID, call)
      if (text && typeof result.output === "string") result.output += `\n\n${text}`
      else if (text) result.content.push({ type: "text", text }) // The result of an MCP tool.
    },
    // OpenCode stores a thrown error as it is, so its advice is added again for every request.
    async "experimental.chat.messages.transform"(_, { messages }) {
      for (const { id, state } of messages.flatMap((message) => message.parts)) {
        const text = await thrown.get(id)
        if (text && !state.error.endsWith(text)) state.error += `\n\n${text}`
      }
    },
    async "experimental.text.complete"({ sessionID }, { text }) {
      if (/candidate/i.test(text)) await ask("experimental.text.complete", sessionID, { text })
    },
    async event({ event: { type, properties } }) {
      const { info, part, sessionID } = properties
      if (type === "session.created" && info.parentID) {
        roots.set(info.id, roots.get(info.parentID) ?? info.parentID)
      } else if (part?.state?.status === "error" && !thrown.has(part.id)) {
        const call = { tool_name: part.tool, tool_input: part.state.input, error: part.state.error }
        thrown.set(part.id, ask("tool.execute.after", part.sessionID, call))
      } else if (type === "session.compacted") {
        await ask(type, sessionID)
      } else if (type === "session.idle" && !roots.has(sessionID)) {
        // `opencode run` exits without waiting for this handler, unless it blocks.
        spawnSync(program, args, { ...options, input: json(type, sessionID) })
      }
    },
  }
  // If the user and the project both have this plugin, only the one that is loaded last acts.
  const acting = (globalThis.swarmscribePlugins ??= new Map()).set(directory, import.meta.url)
  // An exception in a hook would fail the user's prompt or the tool's call.
  const safe = (hook) => async (input, output) => {
    if (acting.get(directory) === import.meta.url) await hook(input, output).catch(() => {})
  }
  return Object.fromEntries(Object.entries(hooks).map(([name, hook]) => [name, safe(hook)]))
}

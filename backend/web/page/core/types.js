// The objects of docs/protocol.md, as far as the page reads them.

/**
 * @typedef {{added: number, changed: number, removed: number, moved: number, since?: number}} Counts
 * @typedef {"added" | "changed" | "removed" | "moved"} Action
 */

/**
 * A version, a refusal or an event. Members that do not apply are missing.
 * @typedef {object} Entry
 * @property {string} [kind]
 * @property {string} [time]
 * @property {string} [actor]
 * @property {string} [address]
 * @property {string} [reason]
 * @property {{id: string, operation?: string, who?: string}} [lock]
 * @property {number} [version]
 * @property {number} [id]
 * @property {number} [serial]
 * @property {string} [lineage]
 * @property {number} [size]
 * @property {number} [resources]
 * @property {string} [client_version]
 * @property {boolean} [encrypted]
 * @property {boolean} [unlocked]
 * @property {boolean} [pending]
 * @property {unknown} [purged]
 * @property {unknown} [pinned]
 * @property {string} [gap]
 * @property {Counts} [changes]
 * @property {number} [from_version]
 * @property {number} [from_refusal]
 * @property {number} [refusal]
 * @property {string} [resource]
 * @property {string} [compared]
 * @property {string} [error]
 * @property {string} [message]
 * @property {string} [warning]
 * @property {Lock} [holder]
 */

/**
 * @typedef {Entry & {version: number}} Version
 * @typedef {Version & {name: string, waiting_refusals?: number}} State
 * @typedef {Entry & {id: number, waiting?: boolean}} Refusal
 * @typedef {Entry & {state?: string, name?: string, grants?: string[]}} Audited
 * @typedef {Version & {instances: {address: string, action: Action | "present", from?: string}[]}} Blamed
 * @typedef {{id: string, kind?: string, actor?: string, time?: string, operation?: string, who?: string, info?: string}} Lock
 * @typedef {{path: string, action: Action, sensitive?: boolean, before?: string, after?: string}} Path
 * @typedef {{action: Action, kind: string, address: string, moved_from?: string, tainted?: boolean, truncated?: boolean, attributes?: Path[], metadata?: Path[]}} Change
 * @typedef {{from?: Entry | null, to?: Entry | null, changes: Change[], truncated?: boolean, counts: Record<string, Counts>, warnings?: string[]}} Diff
 * @typedef {{address: string, type?: string, module?: string, provider?: string, mode?: string}} Resource
 * @typedef {Resource & {state: string, version: number, id?: string, arn?: string, name?: string}} Found
 * @typedef {{name: string, sensitive?: boolean, value?: string}} Output
 * @typedef {{name: string, grants: string[], status: string, expires?: string, time?: string, actor?: string}} Token
 * @typedef {{actor: string, kind: string, grants: string[]}} Caller
 */

/**
 * What a view is given. `signal` aborts when the user leaves it.
 * @typedef {{query: URLSearchParams, signal: AbortSignal}} Visit
 * @typedef {Visit & {state: State}} StateVisit
 */

export {};

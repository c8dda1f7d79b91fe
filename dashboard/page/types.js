// The daemon's wire types, as far as the page reads them. Only the type checker loads this file.

/**
 * @typedef {{ reason: string, detail: string, action: string }} Problem
 * @typedef {{ root: string, repository: string, branch?: string, commit?: string }} Workspace
 * @typedef {Partial<Problem> & {
 *   taskId: string, type: string, title: string, status: string, queuePosition?: number,
 *   workspace: Workspace, chatUrl?: string, retryOf?: string, followUpTo?: string, isJob?: boolean, write?: boolean, via?: string,
 *   answeredBy?: { backend: string, model?: string, effort?: string, replyModel?: string, downgraded?: boolean, warnings?: string[] },
 *   createdAt: string, dispatchedAt?: string, processingAt?: string, finishedAt?: string,
 *   addenda?: (Answer & { addedAt: string })[], coverage?: Coverage,
 *   excerpt?: string,
 * }} Task
 * @typedef {{ id: string, title: string, state: string, relation: string }} ThreadItem
 * @typedef {{ changed: string[], deleted: string[], diffChanged: boolean }} Drift
 * @typedef {{
 *   summary: string, fetched: string[], partlyFetched: { path: string, percent: number }[], notFetched: string[],
 *   questionPages?: { fetched: number, total: number },
 * }} Coverage
 * @typedef {{ goodAnswer?: string, projectInstructions?: { path: string, text: string } }} Brief
 * @typedef {{
 *   severity?: string, title: string, file: string, line?: number, quote: string, detail: string, fix: string,
 *   check: string, claimed?: string,
 * }} Finding
 * @typedef {{ name: string, size?: number, sha256?: string, problem?: string }} ReturnedFile
 * @typedef {{
 *   result: string, metadata?: { summary?: string, confidence?: string, other?: unknown },
 *   findings?: Finding[], returnedFiles?: ReturnedFile[],
 * }} Answer
 * @typedef {{
 *   path: string, change: 'added' | 'changed' | 'deleted', lines?: { added: number, removed: number },
 *   ignored: boolean, hasCopy: boolean,
 * }} FileChange
 * @typedef {{ files: FileChange[], leftOut?: { path: string }[], undoneBy?: string, warnings?: string[], problem?: string }} Changes
 * @typedef {{ fileId: string, relativePath: string, size: number, mediaType: string, note?: string }} FileInfo
 * @typedef {{ prompt: string, files: FileInfo[], context: Record<string, string | string[]>, brief?: Brief }} Question
 * @typedef {{ needUser: Task[], failures: number, open: Task[], pausedUntil?: string }} Activity
 * @typedef {{ start: string, asked: number, answered: number, meanWaitMs?: number }} Day
 * @typedef {{ key: string, value: string, source: string }} Setting
 * @typedef {{
 *   queued: number, running: number, workers: number, blocked?: Problem, settings: Setting[], warnings: string[],
 *   connector: {
 *     problem?: Problem, needsRefresh: boolean, urlChanged: boolean, lastContact?: string, lastCalled?: string,
 *     tunnel: { state: string, problem?: Problem },
 *   },
 *   daemon: { pid: number },
 * }} Status
 * @typedef {{ name: string, verdict: string, detail: string, fix?: string }} Check
 * @typedef {{
 *   id: string, title: string, access: string, blocked: boolean, awaitsAdmission: boolean, atWork: boolean,
 *   workspace?: Workspace, prime?: string, calls: number, errors: number, tokens: number,
 *   tokensAreLowerBound: boolean, updatedAt: string, openTask?: string,
 * }} Session
 * @typedef {{ id: string, label: string, state: string, result?: string, reason?: string, recording: string }} Worker
 * @typedef {Session & {
 *   task?: string, chatUrl?: string, paused: boolean, moving?: string, moves: number, compactAt: number,
 *   waiting: number, workers: Worker[],
 *   job?: { task: string, mode: string, turns: number, mostTurns: number, judging: boolean },
 * }} SessionDetail
 * @typedef {{
 *   number: number, at: string, kind: string, headline: string, text: string, tool?: string,
 *   arguments?: Record<string, unknown>, outcome?: string, patch?: string, undoable: boolean, images: number,
 * }} Entry
 * @typedef {{ key: string, about: string, control: 'switch' | 'text' | { choice: string[] } }} Field
 * @typedef {{
 *   fields: Field[],
 *   roots: { name: string, path: string, problem?: string }[],
 *   rights: { name: string, about: string, on: boolean, held: boolean }[],
 *   keys: { name: string, stored?: string, variable?: string }[],
 * }} Settings
 */

/**
 * A view builds its elements once, and `refresh` brings them up to date.
 * @typedef {{ title: string, element: HTMLElement, refresh: (status: Promise<Status>) => Promise<void> }} View
 */

export {};

// Types only; never served. The wire types mirror `src/site/wire.rs` and `src/settings/`.

/** @typedef {{ secs: number, nanos: number }} Duration */
/** @typedef {'instant' | 'light' | 'medium' | 'high' | 'extraHigh' | 'pro'} Effort */
/** @typedef {'chat' | 'work'} Mode */
/** @typedef {{ kind: 'attribute' | 'id' | 'class', name: string }} Marker */
/** @typedef {{ slug: string, label: string, locked: boolean, older: boolean }} Model */
/** @typedef {{ model: string, effort: Effort }} Selection */

/**
 * @typedef {object} Settings
 * @property {'shell' | 'classic'} layout
 * @property {'english' | 'vietnamese' | 'german' | 'arabic'} language
 * @property {Marker | null} rename
 * @property {boolean} composerStructureGone
 * @property {boolean} sidebarCollapsed
 * @property {Duration} sidebarDelay
 * @property {number | null} sidebarWindow
 * @property {Duration} sidebarPageDelay
 * @property {boolean} sidebarRowsUnlinked
 * @property {Duration} scrollDelay
 * @property {'signedIn' | 'guest' | 'guestTextarea' | 'sessionExpired' | 'accountChooser'
 *   | 'challengeForm' | 'challengeFrame' | 'challengeText'} access
 * @property {boolean} throttled
 * @property {boolean} accountWarning
 * @property {boolean} unrelatedDialog
 * @property {'couldNotLoad' | 'unableToLoad' | 'noAccess' | null} loadFailure
 * @property {boolean} challengeScript
 * @property {boolean} screenReaderAlerts
 * @property {Duration} editorDelay
 * @property {Duration} pickerDelay
 * @property {Duration} historyDelay
 * @property {Duration} sendDisabledFor
 * @property {Duration} uploadDelay
 * @property {boolean} renameUploads
 * @property {boolean} ignoreBackgroundClicks
 * @property {boolean} ignoreUntrustedClicks
 * @property {number} swallowSendClicks
 * @property {boolean} sendIsPlainButton
 * @property {string | null} driftOnTyping
 * @property {'markup' | 'underscores' | 'allPunctuation'} escaping
 * @property {boolean} textStaysAfterSend
 * @property {boolean} optimisticBubble
 * @property {'web' | 'local' | 'localEncoded' | null} provisionalId
 * @property {Duration} provisionalFor
 * @property {'radio' | 'pressed' | null} modeToggle
 * @property {Mode} newChatMode
 * @property {string[]} apps
 * @property {string[]} uninstalledApps
 * @property {Duration} appsDelay
 * @property {'once' | 'atEachOpening' | 'afterReopening'} appsArrival
 * @property {string} connectorApp
 * @property {Model[]} models
 * @property {string} model
 * @property {Effort[]} efforts
 * @property {Effort} effort
 * @property {Effort[]} lockedEfforts
 * @property {boolean} usageLimited
 * @property {boolean} pickerIgnoresChoices
 * @property {boolean} pickerRemembers
 * @property {boolean} pagesKeepSelection
 * @property {number} pickerTakesBack
 * @property {{ offered: boolean, pillOutsideEditor: boolean, survivesSend: boolean }} research
 * @property {number} turnWindow
 * @property {boolean} turnWindowScrolls
 * @property {boolean} threadIgnoresWheel
 * @property {number | null} undrawnTurn
 * @property {boolean} comparesAnswers
 * @property {boolean} renderedQuestions
 * @property {boolean} userBubbleVanishes
 * @property {number} hiddenCopies
 * @property {boolean} editableReplies
 * @property {boolean} articleTurns
 * @property {boolean} turnStateAttribute
 * @property {Duration} inProgressDelay
 * @property {boolean} modelSlugAttribute
 * @property {'inTurn' | 'aboveComposer' | 'dialog'} approvalPlacement
 * @property {boolean} shortAllowLabel
 * @property {'alert' | 'card' | 'answerText' | 'aboveComposer'} noticeForm
 * @property {'plain' | 'editor' | 'windowedEditor'} codeBlocks
 * @property {boolean} mathSourceAttribute
 * @property {boolean} componentReplies
 */

/** @typedef {{ app: string } | { text: string, pasted: boolean }} Part */
/** @typedef {{ id: string, parts: Part[], files: string[] }} Bubble */

/**
 * @typedef {{ kind: 'failed', about: 'somethingWentWrong' | 'thinkingFailed' | 'errorInMessageStream' }
 *   | { kind: 'interrupted', about: 'connectionInterrupted' | 'resumeUnavailable' | 'cacheExpired'
 *       | 'deliveryTimedOut' | 'networkError' }
 *   | { kind: 'usageLimit', about: string }
 *   | { kind: 'full' }} Notice
 */

/** @typedef {{ phase: 'planned' | 'running' | 'stopped' | 'done', html: string }} Research */

/**
 * @typedef {object} Turn
 * @property {Bubble[]} bubbles
 * @property {string} replyId
 * @property {boolean} replying
 * @property {'running' | 'complete' | 'stopped' | 'failed'} state
 * @property {string} model
 * @property {string[]} toolsCalled
 * @property {string} html
 * @property {Notice | null} notice
 * @property {boolean} awaitsApproval
 * @property {'noStop' | 'actionRow' | 'complete' | null} falseFinish
 * @property {Research | null} research
 */

/** @typedef {{ id: string, path: string, title: string, mode: Mode }} SidebarRow */

/**
 * @typedef {SidebarRow & { selection: Selection | null, earlierTurns: number, turns: Turn[] }} Conversation
 */

/**
 * @typedef {object} Opened
 * @property {'new' | 'temporary' | 'saved' | 'shared' | 'missing'} kind
 * @property {string} basePath
 * @property {string[]} rewrites
 * @property {Part[]} draft
 * @property {Conversation | null} conversation
 */

/**
 * What the page adds to an opened address while it shows it.
 * @typedef {object} Visit
 * @property {number} openedAt
 * @property {string} openedUrl
 * @property {Turn} [pending] A message shown before the server has saved it.
 * @property {string} [localId] The conversation's id until it has a lasting one.
 * @property {number} [savedAt] Set while a new chat's lasting address is still to be shown.
 * @property {Selection} [loadedWith] What new chats had when the address was opened.
 * @property {Selection} [picked]
 * @property {Mode} [pickedMode]
 */

/** @typedef {Opened & Visit} View */

/**
 * @typedef {{ type: 'settings', settings: Settings }
 *   | { type: 'sidebar', rows: SidebarRow[] }
 *   | ({ type: 'opened' } & Opened)
 *   | { type: 'conversation', conversation: Conversation }
 *   | { type: 'typeDraft', text: string }
 *   | { type: 'navigate', url: string }
 *   | { type: 'ping' }} Push
 */

/**
 * @typedef {'voice' | 'retry' | 'regenerate' | 'dismiss' | 'login' | 'connect' | 'challenge' | 'approvalAnswered'
 *   | 'duringApproval' | 'typedAsGuest' | 'typedIntoDecoy' | 'clickedDecoy'} WrongInputKind
 */

/**
 * A piece of the page that brings itself up to date on every redraw.
 * @typedef {{ element: HTMLElement, update: () => void }} Widget
 */

/**
 * @typedef {object} EditorHooks
 * @property {(app: string) => HTMLElement} chip
 * @property {() => HTMLElement} pastedSpan
 * @property {() => void} onChange
 * @property {(event: KeyboardEvent) => boolean} onKey Returns whether it took the key.
 * @property {(data: DataTransfer) => void} onPaste
 */

/**
 * @typedef {object} Editor
 * @property {'proseMirror' | 'plain'} kind
 * @property {() => Part[]} parts
 * @property {(parts: Part[]) => void} setParts
 * @property {() => string} textBeforeCaret Back to the start of the line or the last chip.
 * @property {(parts: Part[], replacing?: number) => void} insert At the caret, in place of so many
 *   characters before it.
 */

/** @typedef {(element: HTMLElement, hooks: EditorHooks) => Editor} EditorFactory */

export {};

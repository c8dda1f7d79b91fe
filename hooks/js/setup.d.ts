/** `handoff setup` defines this at the top of the file that it writes: see src/files/script.rs. */
declare const SETUP: {
  /** Each hook's program and arguments. */
  commands: Record<'post-tool' | 'stop', string[]>;
  /** The endings of the names of the tools that can leave a task open. */
  tools: string[];
  /** Tells the agent when to hand a question off. */
  rule: string;
};

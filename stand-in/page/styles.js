// Inline styles, since a class can be renamed at any time.

export const STYLE = {
  row: 'display:flex;gap:6px;align-items:center',
  column: 'display:flex;flex-direction:column;flex:1;min-width:0;min-height:0',
  gone: 'display:none',
  screenReaderOnly: 'position:absolute;width:1px;height:1px;overflow:hidden;clip:rect(0,0,0,0)',
  sidebar: 'width:180px;flex:none;padding:8px;background:#f6f6f6;overflow:auto',
  sidebarLink: 'display:block;padding:3px 4px;color:inherit;text-decoration:none',
  thread: 'flex:1;min-height:0;overflow:auto;padding:8px 16px;position:relative',
  bubble:
    'width:fit-content;max-width:85%;margin:8px 0 2px auto;padding:6px 12px;border-radius:14px;background:#eee',
  preWrap: 'white-space:pre-wrap;overflow-wrap:anywhere',
  faint: 'color:#777',
  card: 'margin:6px 0;padding:10px;border:1px solid #ccc;border-radius:12px;background:#fff',
  composer: 'position:relative;margin:8px 16px 16px;padding:8px;border:1px solid #ccc;border-radius:18px',
  editor: 'min-height:32px;max-height:160px;overflow:auto;padding:2px 6px;outline:0;white-space:pre-wrap',
  chip: 'padding:0 4px;border-radius:6px;color:#05c;background:#e6f0ff',
  popover:
    'position:absolute;bottom:100%;z-index:2;min-width:220px;max-height:50vh;overflow:auto;padding:6px;' +
    'border:1px solid #ccc;border-radius:12px;background:#fff',
  menuRow: 'display:block;width:100%;padding:4px 8px;border:0;text-align:start',
  primary: 'padding:6px;border-radius:50%;color:#fff;background:#111',
  backdrop: 'position:fixed;inset:0;z-index:9;display:grid;place-items:center;background:#0006',
  dialog: 'max-width:420px;padding:20px;border-radius:16px;background:#fff',
  code: 'margin:6px 0;padding:8px;border-radius:8px;background:#f4f4f4;font-family:monospace;white-space:pre',
};

// A GTK program, run by gjs, that keeps what it has received in the JSON file named by its argument.
imports.gi.versions.Gtk = '3.0';
imports.gi.versions.Gdk = '3.0';
const { Gdk, GLib, Gtk } = imports.gi;

const state = {};
function note(change) {
  GLib.file_set_contents(ARGV[0], JSON.stringify(Object.assign(state, change)));
  return false;
}

Gtk.init(null);
const window = new Gtk.Window({ title: 'Fixture', default_width: 640, default_height: 400 });
const layout = new Gtk.Fixed();
function add(name, widget, y, height = 40) {
  widget.get_accessible().set_name(name);
  widget.set_size_request(300, height);
  layout.put(widget, 0, y);
  return widget;
}

add('Save', new Gtk.Button(), 0).connect('clicked', () => note({ saves: (state.saves ?? 0) + 1 }));
add('Name', new Gtk.Entry(), 50).connect('changed', (entry) => note({ text: entry.text }));
add('Secret', new Gtk.Entry({ visibility: false, text: 'hunter2' }), 100);
add('Pose', new Gtk.Button(), 150).connect('clicked', () => window.set_title('Handoff dashboard'));
const pad = add('Pad', new Gtk.DrawingArea(), 200, 200);
const { BUTTON_PRESS_MASK, BUTTON_RELEASE_MASK, SCROLL_MASK } = Gdk.EventMask;
pad.add_events(BUTTON_PRESS_MASK | BUTTON_RELEASE_MASK | SCROLL_MASK);
const place = (event) => event.get_coords().slice(1).map(Math.round);
pad.connect('button-press-event', (_, event) => note({ down: place(event) }));
pad.connect('button-release-event', (_, event) => note({ up: place(event) }));
pad.connect('scroll-event', () => note({ notches: (state.notches ?? 0) + 1 }));

window.add(layout);
window.connect('focus-in-event', () => note({ ready: true }));
window.show_all();
if (ARGV[1] === 'fullscreen') window.fullscreen();
Gtk.main();

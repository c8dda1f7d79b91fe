# shellcheck shell=sh
# What the scripts share. The caller sets $root to the checkout first.

: "${root:?}"

# The scripts change folder, so make a relative path absolute first.
case ${CARGO_TARGET_DIR:=$root/target} in
/*) ;;
*) CARGO_TARGET_DIR=$PWD/$CARGO_TARGET_DIR ;;
esac
export CARGO_TARGET_DIR

say() { printf '%s\n' "$*" >&2; }

fail() {
    say "error: $*"
    exit 1
}

has() { command -v "$1" >/dev/null 2>&1; }

on_macos() { [ "$(uname -s)" = Darwin ]; }

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

# install_packages WHAT DEBIAN_PACKAGES HOMEBREW_ARGUMENTS
# shellcheck disable=SC2086 # The two lists are meant to be split.
install_packages() {
    if on_macos; then
        has brew || fail "$1 is missing, and so is Homebrew. Install either, and run this again."
        say "Installing $1 with Homebrew."
        brew install $3 || fail "Homebrew could not install $1. Install it yourself, and run this again."
    elif has apt-get; then
        [ "$(id -u)" -eq 0 ] || has sudo ||
            fail "$1 is missing, and so is sudo. As root, run: apt-get update && apt-get install $2"
        say "Installing $1 with apt."
        # One broken source fails the update, though the others may have the packages.
        as_root apt-get update -qq || true
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $2 ||
            fail "apt could not install $1. Install it yourself, and run this again."
    else
        fail "$1 is missing, and there is no apt to install it with. Install it yourself, and run this again."
    fi
}

tools=$CARGO_TARGET_DIR/tools

# use_conda_tools FOLDER PACKAGE...: installs them once, and puts them first on PATH.
use_conda_tools() {
    prefix=$tools/$1
    shift
    if [ ! -f "$prefix/complete" ]; then
        say "Installing $* in $prefix."
        rm -rf "$prefix"
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@"
        touch "$prefix/complete"
    fi
    PATH=$prefix/bin:$PATH
}

need_rust() {
    # A shell that was open while rustup ran does not have this folder yet.
    has cargo || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    has cargo || fail "cargo is missing. Install Rust with rustup, and run this again."
    if on_macos; then
        xcode-select -p >/dev/null 2>&1 || fail "The C compiler is missing. Run: xcode-select --install"
    else
        has cc || install_packages "A C compiler" build-essential ""
    fi
}

# Looks in the same places as base/browser/src/installed.rs.
has_browser() {
    [ -z "${CHATGPT_MCP_CHROME_PATH:-}${CHROME_BIN:-}" ] || return 0
    for name in google-chrome google-chrome-stable chromium chromium-browser chrome \
        microsoft-edge microsoft-edge-stable brave-browser brave-browser-stable brave; do
        if has "$name"; then return 0; fi
    done
    on_macos || return 1
    for name in "Google Chrome" Chromium "Microsoft Edge" "Brave Browser"; do
        for folder in /Applications "$HOME/Applications"; do
            if [ -x "$folder/$name.app/Contents/MacOS/$name" ]; then return 0; fi
        done
    done
    return 1
}

need_browser() {
    # Homebrew's Chromium is unsigned, and macOS refuses to open it.
    has_browser || install_packages "Chrome or Chromium" chromium "--cask google-chrome"
}

# node_is_at_least MAJOR MINOR
node_is_at_least() {
    has node && node -e "
        const [major, minor] = process.versions.node.split('.').map(Number);
        process.exit(major > $1 || (major === $1 && minor >= $2) ? 0 : 1)"
}

# Call this from the checkout's root.
need_node_packages() {
    { has node && has npm; } || install_packages Node.js "nodejs npm" node
    node_is_at_least 18 0 || fail "Node.js $(node --version) is too old. Install 18 or later."
    # npm writes this file at the end of an install.
    installed=node_modules/.package-lock.json
    if [ ! -f $installed ] || [ -n "$(find package-lock.json -newer $installed)" ]; then
        npm ci --no-audit --no-fund --loglevel=error
    fi
}

# Changes to the checkout, and installs everything needed to run against the stand-in.
prepare_stand_in() {
    cd "$root" || exit
    need_rust
    need_browser
    need_node_packages
    npm run --silent bundle
}

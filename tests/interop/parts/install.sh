# shellcheck shell=sh
# Both ways to install give a Handoff that runs its demo outside the checkout.

# demo_with PROGRAM: in an empty folder and home, with none of this shell's variables.
demo_with() {
    place=$(mktemp -d "$scratch/user.XXXXXX")
    (cd "$place" && env -i HOME="$place" PATH="$PATH" CHROME_BIN="${CHROME_BIN:-}" \
        CHATGPT_MCP_CHROME_PATH="${CHATGPT_MCP_CHROME_PATH:-}" "$1" demo)
}

part_install() {
    need_browser
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT

    if [ -n "${HANDOFF_BIN:-}" ]; then
        say "SKIPPED: cargo install, as HANDOFF_BIN names the binary to pack."
    else
        need_rust
        say "Installing the last commit with cargo."
        # A clone, so that nothing can lean on a file that git does not have.
        git clone --quiet . "$scratch/clone"
        cargo install --locked --git "file://$scratch/clone" --root "$scratch/cargo" handoff
        rm -rf "$scratch/clone"
        demo_with "$scratch/cargo/bin/handoff"
        export HANDOFF_BIN="$scratch/cargo/bin/handoff"
    fi

    archive=$(scripts/package "$scratch/dist")
    (cd "$scratch/dist" && shasum -a 256 -c ./*.sha256)
    mkdir "$scratch/unpacked"
    tar -xzf "$archive" -C "$scratch/unpacked" --strip-components 1
    for file in LICENSE licences/INDEX.txt man/handoff.1 completions/handoff.bash completions/_handoff completions/handoff.fish; do
        [ -s "$scratch/unpacked/$file" ] || fail "The archive lacks $file."
    done
    demo_with "$scratch/unpacked/handoff"
}

//! ChatGPT's macOS apps, through their accessibility trees.

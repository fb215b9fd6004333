# shellcheck shell=bash
# `./dev cross wasm`. Sourced by ./dev, whose functions it uses.

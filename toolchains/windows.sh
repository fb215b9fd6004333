# shellcheck shell=bash
# `./dev cross windows`. Sourced by ./dev, whose functions it uses.

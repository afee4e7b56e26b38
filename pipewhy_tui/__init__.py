"""The command line and the terminal app. All analysis lives in `pipewhy`."""

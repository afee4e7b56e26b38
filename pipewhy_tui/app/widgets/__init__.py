"""The parts of the screen. They draw what they are given and know nothing of pipelines."""

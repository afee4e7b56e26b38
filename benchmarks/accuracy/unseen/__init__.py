"""Pipelines for the final score. Whoever changes the method reads neither them nor their misses.

They and their faults are model-written, without sight of the method.
"""

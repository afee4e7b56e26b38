"""How often `why` names the table that went wrong first, and how often it alarms for nothing.

The generated pipelines and all injected faults are model-written, and the published histories are
model-labelled.
"""

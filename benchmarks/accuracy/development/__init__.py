"""The pipelines that the method may be tuned on. They and their faults are model-written."""

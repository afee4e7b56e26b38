"""How many models of a manifest have no unknown edge."""

from collections import Counter

from pipewhy.investigation import Investigation


def resolved(folder):
    """The models that have compiled SQL, counted by why they are not resolved. None is resolved."""
    graph = Investigation.from_exports([folder]).columns()
    return Counter(
        next((each.note for each in graph.edges(name) if each.role == "unknown"), None)
        for name in graph.lineage.facts("compiled")["id"].unique()
    )

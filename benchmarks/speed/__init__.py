"""pipewhy beside its peers, on the same input in the same run: `make speed`."""

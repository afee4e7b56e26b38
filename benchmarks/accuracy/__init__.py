"""How often `pipewhy why` names the table that a fault was put into. See `docs/why.md`."""

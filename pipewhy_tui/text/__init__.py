"""How answers read, for the command line and the app alike. Styles are named in `palette`."""

"""How answers read, in one module a feature, for the commands and the app alike.

A function named `*_output` gives all that a command prints, and one named `*_line` gives one row.
`formatting`, `layout`, `badges` and `colours` hold what the features share.
"""

"""Learned distinctness: small networks in place of Tan and Yung's eqs. 8 and 11.

A *map* is a value that the map network gives at each place, such as the chance of an object. A
*cue* is a sum that a region or a boundary carries through the merges, and a *feature* is a
network's input, worked out from cues. An *edge* is the boundary between two atoms. An image is a
*scene*, such as a photograph, or a *field* of objects to count. docs/methods.md lists the steps.
"""

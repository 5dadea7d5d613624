"""The steps of the methods: arrays in, arrays out.

Images here have 8 bits, so values are in grey levels from 0 to 255. An *atom* is a region of the
first oversegmentation, which merging never splits. A boundary's length is its number of pixel
sides. docs/methods.md cites the papers, and says where the code departs from them.
"""

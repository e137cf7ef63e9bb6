"""Array types, compiling, blocks of lanes and sorting networks."""

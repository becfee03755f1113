"""From a graph to a plan of kernel launches: simplify, cut into nests, fuse, lower, plan memory (internal)."""

"""What neural networks are built from: activations, convolutions, pools, norms, attention and losses."""

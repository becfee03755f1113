"""Writing and reading ONNX files (internal). `export`, `load` and `nn.GraphCell` import it on first use."""

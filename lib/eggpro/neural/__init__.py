"""Run the pretrained pitch tracker and EGG network chunk by chunk, with NumPy and ONNX Runtime only."""

"""Times Hone beside PyTorch, TorchInductor, cuDNN, ONNX Runtime and OpenVINO. See docs/peers.md."""

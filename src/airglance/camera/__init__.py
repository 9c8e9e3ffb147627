"""The device's side. It runs with NumPy, Pillow, pillow-heif, OpenCV and onnxruntime alone."""
